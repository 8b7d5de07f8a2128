import asyncio
import queue
import signal
import sys
import threading

import numpy as np
import pytest
from models import DOUBLE, ENDLESS, GATHER, LOOP, floats, model, run_script

import temper


def test_a_future_gives_its_result_or_its_error():
    session = temper.InferenceSession(GATHER)
    good, bad = (session.submit(["y"], {"x": floats(1, 2, 3), "i": [i]}) for i in (1, 9))
    del session
    assert (good.result()[0], good.exception(), good.done()) == (2, None, True)
    assert bad.exception().node == "pick" and not bad.cancelled()


def test_a_wait_times_out_and_a_cancel_ends_the_work():
    future = temper.InferenceSession(LOOP).submit(None, ENDLESS)
    with pytest.raises(TimeoutError) as raised:
        future.result(timeout=0.05)
    assert (raised.value.reason, future.done()) == ("", False)
    future.cancel()
    with pytest.raises(temper.CancelledError):
        future.result()
    assert future.cancelled()


def test_callbacks_may_raise_and_may_wait(monkeypatch):
    seen = queue.SimpleQueue()
    monkeypatch.setattr(sys, "unraisablehook", lambda report: seen.put(report.exc_type))
    session = temper.InferenceSession(DOUBLE)
    future = session.submit(None, {"x": floats(1)})
    future.result()
    future.add_done_callback(lambda done: 1 / 0)
    future.add_done_callback(
        lambda done: seen.put(session.submit(None, {"x": done.result()[0]}).result()[0])
    )
    assert [seen.get(timeout=30) for _ in range(2)] == [ZeroDivisionError, 4]


def test_a_coroutine_awaits_and_cancels():
    async def main():
        [y] = await temper.InferenceSession(DOUBLE).submit(None, {"x": floats(1)})
        endless = temper.InferenceSession(LOOP).submit(None, ENDLESS)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(endless, 0.02)
        return y, type(endless.exception(30))

    assert asyncio.run(main()) == (2, temper.CancelledError)


def test_a_run_releases_the_gil():
    # Only another thread can end this run.
    session = temper.InferenceSession(LOOP)
    threading.Timer(0.1, session.close).start()
    with pytest.raises(temper.CancelledError):
        session.run(None, ENDLESS, timeout=30)


@pytest.fixture
def ctrl_c_soon():
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield lambda: signal.setitimer(signal.ITIMER_REAL, 0.05)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)


def test_ctrl_c_cancels_a_loop_that_was_short_before(ctrl_c_soon):
    session = temper.InferenceSession(LOOP, runtime=temper.Runtime(threads=1))
    brief = ENDLESS | {"go": np.array(False)}
    session.run(None, brief)
    with pytest.raises(KeyboardInterrupt):
        ctrl_c_soon()
        session.run(None, ENDLESS)
    assert session.run(None, brief)[0] == 1  # The only worker is free again.


def test_ctrl_c_cancels_a_long_chain_after_a_small_input(ctrl_c_soon):
    # Only a run that is canceled leaves the state without a value.
    chain = " ".join(f"v{i + 1} = MatMul (v{i}, v0)" for i in range(400))
    graph = f"(float[N,N] v0, float[1] past) => (v400, present) {{ {chain} present = Neg (past) }}"
    session = temper.InferenceSession(model(graph), state="past")
    for _ in range(3):
        session.run(None, {"v0": np.zeros((2, 2), np.float32)})
    session.state.reset()
    large = np.zeros((1200, 1200), np.float32)
    with pytest.raises(KeyboardInterrupt):
        ctrl_c_soon()
        session.run(None, {"v0": large})
    assert session.state["past"] is None


def test_a_handler_that_returns_lets_the_run_go_on():
    calls = []
    previous = signal.signal(signal.SIGALRM, lambda *_: calls.append(None))
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    with pytest.raises(temper.DeadlineExceededError):
        temper.InferenceSession(LOOP).run(None, ENDLESS, timeout=0.2)
    signal.signal(signal.SIGALRM, previous)
    assert calls == [None]


def test_exit_is_quiet_with_work_and_daemon_threads_in_flight():
    run = run_script("""
        import threading, time
        def compile_forever():
            while True:
                temper.InferenceSession(DOUBLE).run(None, {"x": floats(1)})
        def loop():
            temper.InferenceSession(LOOP).run(None, ENDLESS)
        for target in (compile_forever, loop):
            threading.Thread(target=target, daemon=True).start()
        future = temper.InferenceSession(LOOP).submit(None, ENDLESS)
        future.add_done_callback(lambda done: print("callback", done.cancelled()))
        time.sleep(0.2)
    """)
    assert (run.stdout, run.stderr) == ("callback True\n", "")


def test_a_finalizer_may_run_a_session_during_finalization():
    run = run_script("""
        class Late:
            session, x = temper.InferenceSession(DOUBLE), floats(21)
            def __del__(self, write=os.write, is_finalizing=sys.is_finalizing):
                [y] = self.session.run(None, {"x": self.x})
                write(1, b"%d %r" % (y[0], is_finalizing()))
        late = Late()
    """)
    assert (run.stdout, run.stderr) == ("42 True", "")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes_run_sessions_of_their_own(method):
    run = run_script(f"""
        import multiprocessing
        session = temper.InferenceSession(DOUBLE)
        [y] = session.run(None, dict(x=floats(1)))
        with multiprocessing.get_context("{method}").Pool(1) as pool:
            print(pool.apply(double_in_new_session, [y]), flush=True)
        if os.fork() == 0:
            try:
                session.run(None, dict(x=y))
            except temper.FailedPreconditionError as error:
                print(error.reason, y)
        else:
            os.wait()
    """)
    assert run.stdout == "[4.]\nforked [2.]\n"


def test_a_child_may_prepare_the_kernel_that_its_parent_was_preparing():
    # oneDNN's cache would have the child wait for the parent's thread, which it lacks.
    run_script("""
        import signal, time
        chain = " ".join(f"v{i + 1} = Conv (v{i}, w)" for i in range(40))
        convs = model(f"(float[1,16,N,90] v0, float[16,16,3,3] w) => (v40) {{ {chain} }}")
        for rows in range(81, 89):
            feed = dict(v0=np.zeros((1, 16, rows, 90), "f"), w=np.ones((16, 16, 3, 3), "f"))
            future = temper.InferenceSession(convs).submit(None, feed)
            time.sleep(0.005)
            if os.fork() == 0:
                signal.alarm(20)
                temper.InferenceSession(convs).run(None, feed)
                os._exit(0)
            assert os.wait()[1] == 0, "the child hangs"
    """)
