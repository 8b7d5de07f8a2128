#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/base/file.h"
#include "runtime/base/file_system.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

namespace fs = std::filesystem;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;

// While an object of this type exists, it records the files that this thread syncs.
class SyncLog {
 public:
  SyncLog() { current = this; }
  ~SyncLog() { current = nullptr; }

  // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): fsync has no other way in.
  static inline thread_local SyncLog* current = nullptr;

  std::vector<std::string> files;
  std::vector<std::string> folders;
  int file_error = 0;  // If not 0, syncing fails with this.
  int folder_error = 0;
};

}  // namespace
}  // namespace temper

// Takes the place of the C library's function in this program.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int fsync(int descriptor) {
  temper::SyncLog* const log = temper::SyncLog::current;
  if (log == nullptr) return static_cast<int>(syscall(SYS_fsync, descriptor));
  const auto path = std::filesystem::read_symlink(absl::StrCat("/proc/self/fd/", descriptor));
  const bool is_folder = std::filesystem::is_directory(path);
  (is_folder ? log->folders : log->files).push_back(path);
  errno = is_folder ? log->folder_error : log->file_error;
  return errno == 0 ? 0 : -1;
}

namespace temper {
namespace {

class FileWriting : public ::testing::Test {
 protected:
  std::set<std::string> Names() const {
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator(root_)) names.insert(entry.path().filename());
    return names;
  }

  const ScratchFolder folder_;
  const fs::path root_ = fs::canonical(folder_ / ".");
};

TEST_F(FileWriting, SyncsTheFileBeforeItsRenameAndEveryFolderAboveIt) {
  fs::create_directory(root_ / "by the caller");
  SyncLog log;
  ASSERT_THAT(WriteFile(root_ / "by the caller/a/b/file", "new"), IsOk());
  EXPECT_THAT(log.files, ElementsAre(HasSubstr("a/b/file.partial")));
  EXPECT_THAT(log.folders, IsSupersetOf(std::vector<std::string>{root_ / "by the caller/a/b",
                                                                 root_ / "by the caller/a",
                                                                 root_ / "by the caller", root_}));
}

TEST_F(FileWriting, AcceptsAFolderThatCannotBeSyncedButNotAFailingDisk) {
  SyncLog log;
  log.folder_error = EINVAL;
  const std::string_view old = "old";
  EXPECT_THAT(ReplaceFile(*SystemFiles(), root_ / "file", {&old, 1}), IsOk());
  log.file_error = EIO;
  EXPECT_THAT(WriteFile(root_ / "file", "new"), StatusIs(absl::StatusCode::kUnavailable, "file"));
  EXPECT_THAT(ReadFile(root_ / "file"), IsOkAndHolds("old"));
  EXPECT_THAT(Names(), ElementsAre("file"));
  log.file_error = 0;
  log.folder_error = EIO;
  EXPECT_THAT(WriteFile(root_ / "file", "new"), StatusIs(absl::StatusCode::kUnavailable, "file"));
}

TEST_F(FileWriting, KeepsTheMode) {
  const std::string path = folder_.Write("file", "old");
  for (const fs::perms mode : {fs::perms{0600}, fs::perms{0775}, fs::perms{0440}}) {
    fs::permissions(path, mode);
    ASSERT_THAT(WriteFile(path, "new"), IsOk());
    EXPECT_EQ(fs::status(path).permissions(), mode);
  }
}

TEST_F(FileWriting, WritesThroughLinksAlsoToAFileThatIsNotThereYet) {
  fs::create_directory(root_ / "sub");
  fs::create_symlink("sub/second", root_ / "first");
  fs::create_symlink("../new/file", root_ / "sub/second");
  for (const char* contents : {"one", "two"}) {
    ASSERT_THAT(WriteFile(root_ / "first", contents), IsOk());
    EXPECT_THAT(ReadFile(root_ / "new/file"), IsOkAndHolds(contents));
  }
  EXPECT_TRUE(fs::is_symlink(root_ / "first") && fs::is_symlink(root_ / "sub/second"));
  fs::create_symlink("loop", root_ / "loop");
  EXPECT_THAT(WriteFile(root_ / "loop", ""), IsInvalid("levels of symbolic links"));
}

TEST_F(FileWriting, ReplacesNothingButARegularFile) {
  ASSERT_EQ(mkfifo((root_ / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(WriteFile(root_ / "pipe", "new"), IsInvalid("not a regular file"));
  EXPECT_TRUE(fs::is_fifo(root_ / "pipe"));
  EXPECT_THAT(WriteFile(root_, "new"), IsInvalid("Is a directory"));
  EXPECT_THAT(SystemFiles()->Create(folder_.Write("file", "old")), IsInvalid("File exists"));
  EXPECT_THAT(Names(), ElementsAre("file", "pipe"));
}

TEST_F(FileWriting, TakesTheLongestName) {
  EXPECT_THAT(WriteFile(root_ / std::string(255, 'n'), "new"), IsOk());
}

TEST_F(FileWriting, SyncsNoScratchFile) {
  SyncLog log;
  ASSERT_THAT(WriteScratchFile(root_ / "a/file", "new"), IsOk());
  EXPECT_THAT(ReadFile(root_ / "a/file"), IsOkAndHolds("new"));
  EXPECT_THAT(log.files, IsEmpty());
  EXPECT_THAT(log.folders, IsEmpty());
}

TEST_F(FileWriting, LocksANameForOneHolderAndLeavesNothingBehind) {
  std::shared_ptr<FileLock> lock = SystemFiles()->TryLock(root_ / "file").value();
  EXPECT_NE(lock, nullptr);
  EXPECT_THAT(SystemFiles()->TryLock(root_ / "file"), IsOkAndHolds(nullptr));
  lock.reset();
  EXPECT_NE(SystemFiles()->TryLock(root_ / "file").value(), nullptr);
  EXPECT_THAT(CheckReplaceable(*SystemFiles(), root_ / "file"), IsOk());
  EXPECT_THAT(Names(), IsEmpty());
}

}  // namespace
}  // namespace temper
