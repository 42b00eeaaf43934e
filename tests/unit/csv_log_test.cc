#include "dqn/run/csv_log.h"

#include <cmath>

#include "dqn/base/error.h"
#include "dqn/run/csv_number.h"
#include "support.h"

namespace dqn {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class CsvLogTest : public testing::Test {
 protected:
  std::vector<std::vector<double>> ReadText(const std::string& text) {
    WriteFile(path_, text);
    return ReadColumns(path_, {"step", "seconds", "score"});
  }

  // Resumes from a checkpoint at step 20, and returns the log after one new row.
  std::string ResumeText(const std::string& text, int64_t last_step = 20) {
    WriteFile(path_, text);
    const Names columns = {"seconds", "score"};
    const TrainerStepRange trainer_steps{.checkpoint_step = 20, .max_written_step = 40};
    messages_ = CsvLog::Check(path_, columns, last_step, trainer_steps);
    EXPECT_EQ(ReadFile(path_, 1000), text);
    CsvLog(path_, columns, last_step, trainer_steps).Append(25, {7, 8});
    return ReadFile(path_, 1000);
  }

  TempFolder directory_;
  std::filesystem::path path_ = directory_ / "log.csv";
  std::filesystem::path backup_path_ = directory_ / "log.csv.1.bak";
  Names messages_;
};

std::string EncodeUtf16(std::u16string_view text) {
  return "\xFF\xFE" + std::string(reinterpret_cast<const char*>(text.data()), 2 * text.size());
}

TEST_F(CsvLogTest, ReadsEveryDialectAlike) {
  for (const std::string& text : {
           "step,seconds,score\n1000,1.125,-1234.5\n2000,2.375,3\n"s,
           "\xEF\xBB\xBFstep,seconds,score\r\n1000,1.125,-1234.5\r\n2000,2.375,3"s,
           "step\tseconds\tscore\r1e3\t1.125\t-1.2345E+03\r\r2000.0\t2.375\t+3\r"s,
           "sep=;\nSTEP;Seconds ;score;\n1.000;1,125;-1.234,5;\n;;;\n2.000;2,375;3;\n"s,
           "step;seconds;score\n1\u00A0000;1,125;\u22121\u202F234,5\n2 000;2,375;3\n"s,
           "\"step\",\"seconds\",\"score\"\n\"1,000\",1.125,\"-1,234.5\"\n\"2,000\",2.375,3\n"s,
           "step,seconds,score\n1000,\"1,125\",\"-1234,5\"\n2000,\"2,375\",3\n"s,
           "step,800\n\nnote,score,seconds,step\n\"a,\nb\",3,2.375,2000\n,-1234.5,1.125,1000\n"s,
           "step,seconds,score\n-,s,points\n1000,1.125,-1234.5\n2000,2.375,3\nMean,2,4\n"s,
           "step,seconds,score\n1000,1.125,-1234.5\n2000,2.375,3\n3000,2."s,
           "step,seconds,score\n1000,1.125,-1234.5\n2000,2.375,3\n\0\0\0"s,
           EncodeUtf16(u"step\tseconds\tscore\r\n1000\t1,125\t-1234,5\r\n2000\t2,375\t3\r\n"),
       }) {
    EXPECT_THAT(ReadText(text), ElementsAre(ElementsAre(1000, 2000), ElementsAre(1.125, 2.375),
                                            ElementsAre(-1234.5, 3)))
        << text;
  }
}

TEST_F(CsvLogTest, DecodesUtf16AcrossBlocks) {
  std::u16string text = u"step,score,note\n";
  for (int row = 0; row < 20'000; ++row) text += u"1,2,\U0001F600\n";
  EXPECT_THAT(ReadText(EncodeUtf16(text))[2],
              testing::AllOf(testing::SizeIs(20'000), testing::Each(2)));
  EXPECT_INPUT_ERROR(ReadText(EncodeUtf16(u"step,score\n1,2\n") + "\x00\xDC"s), "not valid UTF-16");
}

TEST_F(CsvLogTest, InfersTheDecimalMarkFromStepsAndSeconds) {
  EXPECT_EQ(ReadText("step;seconds;score\n8;1,125;1,250\n")[2][0], 1.25);
  EXPECT_EQ(ReadText("step;seconds;score\n8,000;1;1,250\n")[2][0], 1250);
  EXPECT_EQ(ReadText("step,seconds,score\n8,1,1.125\n")[2][0], 1.125);
}

TEST_F(CsvLogTest, NamesTheLineOfWhatItCannotRead) {
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {"step;score\r\n\r\n8;1,250\r\n", "log.csv, line 3: '1,250' is ambiguous"},
           {"step;score\n8;0,5\n9;0.5\n", "line 3: '0.5', in column 'score', has another decimal"},
           {"step,score\n8,#DIV/0!\n", "line 2: '#DIV/0!' is not a number, in column 'score'"},
           {"step,score\n#VALUE!,2\n", "line 2: the row has values, but its step"},
           {"step,score\n,2\n", "line 2: the row has values, but its step"},
           {"step,score\n8.5,2\n", "line 2: the step must be a whole number"},
           {"step,score\n8,1,5\n", "line 2: the row has 3 cells and the header 2"},
           {"step,score,score\n", "line 1: two columns are named 'score'"},
           {"step,score\n1,2\nscore,step\n", "line 3: a second header differs"},
           {"step,score,note\n1,2,\"a\n3,4,\n", "line 2: a quote is never closed"},
           {"8,1,2\n", "line 1: expected a header"}}) {
    EXPECT_INPUT_ERROR(ReadText(text), expected);
  }
}

TEST_F(CsvLogTest, TellsApartNamesThatFoldAlike) {
  WriteFile(path_, "step,score,action_11_1,action_1_11\n1,0,2,3\n");
  EXPECT_THAT(ReadColumns(path_, {"action_1_11", "action_11_1"}),
              ElementsAre(ElementsAre(3), ElementsAre(2)));
}

TEST_F(CsvLogTest, DropsOnlyTheTrainersRowsAfterTheCheckpoint) {
  EXPECT_EQ(ResumeText("step,seconds,score\n10,1,2\n20,3,NA\n30,5,6\n4"),
            "step,seconds,score\n10,1,2\n20,3,NA\n25,7,8\n");
  EXPECT_THAT(messages_, IsEmpty());
  EXPECT_FALSE(std::filesystem::exists(backup_path_));
}

TEST_F(CsvLogTest, KeepsTheUsersRowsAndColumnsInTheirOrder) {
  const std::string text =
      "My run;;\nScore;note;step\n1,5;\"a; \"\"b\"\"\";10;extra\n;see above;\n";
  EXPECT_EQ(ResumeText(text),
            "My run,,\nScore,note,step,seconds\n1.5,\"a; \"\"b\"\"\",10,,extra\n,see above,,\n"
            "8,,25,7\n");
  EXPECT_THAT(messages_, ElementsAre(HasSubstr("rows: seconds"), HasSubstr("log.csv.1.bak")));
  EXPECT_EQ(ReadFile(backup_path_, 1000), text);
}

TEST_F(CsvLogTest, KeepsNotesOnRowsThatTheRunReplaces) {
  EXPECT_EQ(ResumeText("step,seconds,score,note\n20,1,2,closing\n30,3,4,undone\n35,,9,\n", 10),
            "step,seconds,score,note\n20,1,2,closing\n30,,,undone\n35,,9,\n25,7,8,\n");
}

TEST_F(CsvLogTest, BacksUpARemovedRowThatMayBeTheUsers) {
  const std::string beyond_the_run = "step,seconds,score\n10,1,2\n99,3,4\n";
  const std::string out_of_order = "step,seconds,score\n30,3,4\n10,1,2\n";
  for (const std::string& text : {beyond_the_run, out_of_order}) {
    EXPECT_EQ(ResumeText(text), "step,seconds,score\n10,1,2\n25,7,8\n");
  }
  EXPECT_EQ(ReadFile(backup_path_, 1000), beyond_the_run);
  EXPECT_EQ(ReadFile(directory_ / "log.csv.2.bak", 1000), out_of_order);
}

TEST(CsvNumber, RoundTripsSmallAndLargeScores) {
  for (const double expected : {1.2345678912e-9, 0.1, 123456789.25, 1e15 + 1, -2.5e300}) {
    std::string text;
    AppendCsvNumber(text, expected);
    EXPECT_EQ(ParseCsvNumber(text, '.'), expected) << text;
  }
}

}  // namespace
}  // namespace dqn
