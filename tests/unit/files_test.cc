// Policies, checkpoints and logs.
#include "dqn/base/file.h"
#include "dqn/policy/policy.h"
#include "dqn/run/checkpoint.h"
#include "dqn/run/csv_log.h"
#include "support.h"

namespace dqn {
namespace {

namespace fs = std::filesystem;

void Overwrite(const fs::path& path, const std::string& bytes) {
  OutputFile(path, OutputFile::Mode::kTruncate).Write(bytes);
}

Policy SmallPolicy() {
  Policy policy = Policy::For(OptionsFrom(TinySettings()).policy, ErraticEnv().spec());
  policy.steps = 12;
  policy.frame.features = 2;
  policy.input = {std::vector<uint8_t>(64, 3), {1, 2}, {3, 4}};
  policy.parameters = policy.network().InitialParameters(1);
  return policy;
}

TEST(PolicyFile, KeepsEverything) {
  const Policy original = SmallPolicy();
  const Policy loaded = ParsePolicy(SerializePolicy(original));
  EXPECT_EQ(ValuesOf(loaded.settings), ValuesOf(original.settings));
  EXPECT_EQ(loaded.frame, original.frame);
  EXPECT_EQ(loaded.actions, original.actions);
  EXPECT_EQ(loaded.steps, original.steps);
  EXPECT_EQ(loaded.parameters, original.parameters);
  EXPECT_EQ(loaded.input, original.input);
  EXPECT_EQ(loaded.spaces.ToJson(), original.spaces.ToJson());
}

TEST(PolicyFile, DamageIsRefusedOrHarmless) {
  const std::string bytes = SerializePolicy(SmallPolicy());
  Random random = TestRandom(1);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    try {
      ASSERT_EQ(SerializePolicy(ParsePolicy(Damaged(bytes, random))), bytes);
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 990);
}

TEST(PolicyFile, NamesANewerFormat) {
  std::string bytes = SerializePolicy(SmallPolicy());
  const std::string key = R"("format_version":")";
  bytes[bytes.find(key) + key.size()] = '7';
  EXPECT_INPUT_ERROR(ParsePolicy(bytes), "format version '7'");
}

class CheckpointFiles : public testing::Test {
 protected:
  void Save(char letter) {
    std::string text(5000, letter);
    checkpoints_.Save([&](Archive& archive) { archive("text", text); });
  }

  std::string Load() {
    std::string text;
    checkpoints_.Load([&](Archive& archive) { archive("text", text); },
                      [&](const std::string& /*warning*/) { ++warnings_; });
    return text;
  }

  TempFolder folder_;
  RunFolder run_ = RunFolder::Existing(folder_ / "");
  Checkpoints checkpoints_{run_};
  int warnings_ = 0;
};

TEST_F(CheckpointFiles, DamageGivesThePreviousOneAndAWarning) {
  Save('a');
  Save('b');
  EXPECT_EQ(Load(), std::string(5000, 'b'));
  const std::string bytes = ReadFile(run_.checkpoint(), 1 << 20);
  Random random = TestRandom(1);
  for (int trial = 1; trial <= 1000; ++trial) {
    Overwrite(run_.checkpoint(), Damaged(bytes, random));
    ASSERT_EQ(Load(), std::string(5000, 'a'));
    ASSERT_EQ(warnings_, trial);
  }
  Overwrite(run_.previous_checkpoint(), "");
  EXPECT_INPUT_ERROR(Load(), "is damaged, and there is no whole one before it");
}

TEST_F(CheckpointFiles, ADamagedOneNeverDisplacesAGoodOne) {
  Save('a');
  Save('b');
  Overwrite(run_.checkpoint(), "damaged");
  Load();
  Save('c');
  fs::remove(run_.checkpoint());
  EXPECT_EQ(Load(), std::string(5000, 'a'));
}

TEST_F(CheckpointFiles, FieldsCanBeAddedDroppedAndReordered) {
  int first = 1;
  int dropped = 2;
  int last = 3;
  checkpoints_.Save([&](Archive& archive) {
    archive("first", first);
    archive("dropped", dropped);
    archive("last", last);
  });
  first = last = 0;
  checkpoints_.Load(
      [&](Archive& archive) {
        archive("last", last);
        archive("first", first);
        EXPECT_FALSE(archive.Contains("added"));
        EXPECT_INPUT_ERROR(archive("required", dropped), "lacks the field 'required'");
      },
      nullptr);
  EXPECT_EQ(std::pair(first, last), std::pair(1, 3));
}

TEST_F(CheckpointFiles, AFailedSaveChangesNothing) {
  Save('a');
  EXPECT_THROW(checkpoints_.Save([](Archive& /*archive*/) { throw Error("the disk is full"); }),
               Error);
  EXPECT_EQ(Load(), std::string(5000, 'a'));
  EXPECT_EQ(warnings_, 0);
}

TEST(CsvLog, GoesBackToAStep) {
  const TempFolder folder;
  Overwrite(folder / "log", "\xEF\xBB\xBFstep,a,b\r\n10,1,2\r\n20,3,4\r\n30,5,6\r\n4");
  CsvLog(folder / "log", {"a", "b"}, 20).Append(25, {NAN, 123456789012});
  EXPECT_EQ(ReadFile(folder / "log", 100), "step,a,b\n10,1,2\n20,3,4\n25,,123456789012\n");
}

}  // namespace
}  // namespace dqn
