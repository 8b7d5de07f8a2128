import threading

import pytest
from models import DOUBLE, ENDLESS, LOOP, floats, run_script

import temper as ort

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def test_takes_session_options():
    options = ort.SessionOptions()
    options.intra_op_num_threads = 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    options.enable_cpu_mem_arena = options.enable_mem_pattern = options.enable_profiling = False
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    session = ort.InferenceSession(DOUBLE, options, [CPU], provider_options=[{}])
    assert (session.runtime.threads, session.get_providers()) == (3, [CPU])


@pytest.mark.parametrize("rest", [[], [CPU]])
def test_falls_back_to_the_cpu_with_a_warning(rest):
    with pytest.warns(UserWarning, match="no TensorrtExecutionProvider; using CPU"):
        session = ort.InferenceSession(DOUBLE, providers=["TensorrtExecutionProvider", *rest])
    assert session.get_providers() == [CPU]


@pytest.mark.filterwarnings("ignore:.*using CPU")
def test_takes_cudas_options_in_both_forms():
    options = {"device_id": "0", "gpu_mem_limit": 1 << 30, "cudnn_conv_algo_search": "DEFAULT"}
    for arguments in (([(CUDA, options)],), ([CUDA, CPU], [options, {}])):
        session = ort.InferenceSession(DOUBLE, None, *arguments)
        assert session.runtime.gpu == {"GPU": 0, "CPU": None}[ort.get_device()]
        assert session.run(None, {"x": floats(1)})[0] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"providers": [(CUDA, {"user_compute_stream": "1"})]}, "user_compute_stream"),
        ({"providers": [CUDA], "provider_options": [{"device_id": -1}]}, "device_id"),
        ({"providers": [CUDA, CPU], "provider_options": [{}]}, "one dict for each"),
        ({"provider_options": [{"device_id": 1}]}, "needs providers"),
        ({"providers": CPU}, "list of providers"),
        ({"sess_options": ort.SessionOptions(enable_profiling=True)}, "enable_profiling"),
        ({"sess_options": ort.SessionOptions(optimized_model_filepath="a")}, "optimized_model"),
    ],
)
def test_refuses_what_it_cannot_honor(arguments, message):
    with pytest.raises(ort.Error, match=message):
        ort.InferenceSession(DOUBLE, **arguments)


def test_refuses_entries_that_are_no_hints():
    with pytest.raises(ort.UnsupportedError, match="denormal"):
        ort.SessionOptions().add_session_config_entry("session.set_denormal_as_zero", "1")
    with pytest.raises(ort.UnsupportedError, match="gpu_graph_id"):
        ort.RunOptions().add_run_config_entry("gpu_graph_id", "1")


def test_run_options_terminate_runs():
    session, options = ort.InferenceSession(LOOP), ort.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    for _ in range(2):
        with pytest.raises(ort.CancelledError):
            session.run(None, ENDLESS, options)
    options.terminate = False
    assert session.run(["y"], ENDLESS | {"go": False}, options)[0] == 1


def test_the_default_severity_is_checked():
    run_script("temper.set_default_logger_severity(0); double_in_new_session(floats(1))")
    with pytest.raises(ort.InvalidArgumentError, match="0 to 4"):
        ort.set_default_logger_severity(5)
