#include <atomic>

#include "dqn/base/file.h"
#include "dqn/base/period.h"
#include "dqn/base/settings_file.h"
#include "dqn/base/system.h"
#include "dqn/base/thread_pool.h"
#include "support.h"

namespace dqn {
namespace {

namespace fs = std::filesystem;

TEST(Options, ReadsCountsAsPeopleWriteThem) {
  for (const char* text : {"1000000", "1_000_000", "1e6", "1E6", "1M", "1000k", " +1.0e6 "}) {
    EXPECT_EQ(OptionsFrom({{"Warmup-Steps", text}}).warmup_steps, 1'000'000) << text;
  }
}

TEST(Options, RefusesWhatIsNotACountInRange) {
  for (const char* text : {"", "1.5", "-1", "1,000", "nan", "inf", "1e13", "ten", "0x10", "1MM"}) {
    EXPECT_INPUT_ERROR(OptionsFrom({{"warmup_steps", text}}),
                       "warmup_steps must be a whole number");
  }
  EXPECT_INPUT_ERROR(OptionsFrom({{"hidden", "1,024"}}), "hidden must be a list");
  EXPECT_INPUT_ERROR(OptionsFrom({{"learning_rate", "1m"}}), "learning_rate must be a number");
}

TEST(Options, SuggestsNames) {
  EXPECT_INPUT_ERROR(OptionsFrom({{"lerning_rate", "1"}}), "nearest: learning_rate");
  EXPECT_INPUT_ERROR(OptionsFrom({{"optimizer", "adamw"}}), "adam, rmsprop");
}

TEST(Options, TomlGivesBackEveryValue) {
  DqnOptions options = OptionsFrom(
      TinySettings(),
      {{"env", "a \"b\"\\é\n"}, {"learning_rate", "0.1234567890123456789"}, {"hidden", "none"}});
  const SettingsFile file = ParseSettings(OptionsOf(options).ToToml(), "test");
  EXPECT_EQ(ValuesOf(OptionsFrom(file.settings)), ValuesOf(options));
}

TEST(SettingsFile, AcceptsWindowsText) {
  EXPECT_EQ(ParseSettings("\xEF\xBB\xBFsteps = 5\r\n# note\r\nloss = 'huber'\r\n", "test").settings,
            (Settings{{"steps", "5"}, {"loss", "huber"}}));
}

TEST(SettingsFile, NamesTheLineThatItCannotRead) {
  EXPECT_INPUT_ERROR(ParseSettings("a = 1\nsteps = 10M\n", "x.toml"), "x.toml, line 2");
  EXPECT_INPUT_ERROR(ParseSettings("[train]\nsteps = 1\n", "x.toml"), "unknown table 'train'");
}

TEST(StepRange, CountsEachMultipleOnce) {
  int64_t due = 0;
  for (int64_t step = 0; step < 700; step += 7) due += StepRange{step, step + 7}.Due(4);
  EXPECT_EQ(due, 175);
  EXPECT_EQ((StepRange{0, 100}.Due(0)), 0);
}

TEST(ThreadPool, AnErrandIsEitherFinishedOrNeverStarted) {
  for (const int threads : {1, 3}) {
    ThreadPool pool(threads);
    ThreadPool::Errand errand(pool);
    for (int i = 0; i < 200; ++i) {
      std::atomic<int> stage = 0;
      errand.Offer([&] {
        stage = 1;
        std::this_thread::yield();
        stage = 2;
        throw Error("which goes no further");
      });
      while (threads > 1 && i % 2 == 0 && stage == 0) std::this_thread::yield();
      errand.FinishOrCancel();
      EXPECT_NE(stage, 1);
      EXPECT_TRUE(threads > 1 || stage == 0);
    }
  }
}

TEST(ThreadPool, RunsEachTaskOfNestedLoopsOnce) {
  ThreadPool pool(4);
  std::vector<int> runs(400);
  for (int repeat = 0; repeat < 50; ++repeat) {
    pool.For(20, [&](int i) { pool.For(20, [&](int j) { ++runs[i * 20 + j]; }); });
  }
  EXPECT_THAT(runs, testing::Each(50));
}

TEST(ThreadPool, RethrowsOnceAllTasksHaveEnded) {
  ThreadPool pool(3);
  std::atomic<int> started = 0;
  const auto task = [&](int i) {
    ++started;
    if (i == 5) throw InputError("task {}", i);
  };
  EXPECT_INPUT_ERROR(pool.For(10, task), "task 5");
  EXPECT_EQ(started, 10);
}

TEST(AtomicFile, LeavesTheOldFileUnlessCommitted) {
  const TempFolder folder;
  WriteFile(folder / "file", "old");
  AtomicFile(folder / "file").Write("new");
  EXPECT_EQ(ReadFile(folder / "file", 10), "old");
  EXPECT_FALSE(fs::exists(AtomicFile::PartialPath(folder / "file")));
  EXPECT_INPUT_ERROR(ReadFile(folder / "file", 2), "too large");
}

class FakeSystem : public testing::Test {
 protected:
  void Put(const std::string& name, const std::string& text) {
    fs::create_directories((root_ / name).parent_path());
    WriteFile(root_ / name, text);
  }

  TempFolder root_;
};

TEST_F(FakeSystem, HonoursTheLimitsOfAVersion2Ancestor) {
  Put("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n");
  Put("proc/self/cgroup", "0::/job/step\n");
  Put("sys/fs/cgroup/job/step/memory.max", "max\n");
  Put("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  EXPECT_EQ(AvailableMemoryBytes(root_ / ""), 8000 * 1024);

  Put("sys/fs/cgroup/job/memory.max", "5000\n");
  Put("sys/fs/cgroup/job/memory.current", "3000\n");
  Put("sys/fs/cgroup/job/memory.stat", "anon 1\ninactive_file 500\nactive_file 100\n");
  Put("sys/fs/cgroup/job/cpu.max", "50000 100000\n");
  EXPECT_EQ(AvailableMemoryBytes(root_ / ""), 2600);
  EXPECT_EQ(AllowedCores(root_ / ""), 1);
}

TEST_F(FakeSystem, HonoursVersion1Limits) {
  Put("proc/self/cgroup", "4:memory:/job\n3:cpu,cpuacct:/job\n");
  Put("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n");
  Put("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "1000\n");
  Put("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "100000\n");
  Put("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(AvailableMemoryBytes(root_ / ""), 4000);
  EXPECT_EQ(AllowedCores(root_ / ""), 1);
}

}  // namespace
}  // namespace dqn
