#include "dqn/base/settings_file.h"

#include "support.h"

namespace dqn {
namespace {

std::string RepeatText(const std::string& text, int count) {
  std::string repeated;
  for (int i = 0; i < count; ++i) repeated += text;
  return repeated;
}

TEST(SettingsFile, AcceptsAnyNumberOfDotsOutsideKeys) {
  const std::string dots(10'000, '.');
  const TomlTable table = ParseTable(
      "# it's " + dots + "\nlist = [" + RepeatText("0.5, ", 10'000) + "]\nbasic = \"\\\"" + dots +
          "\"\nliteral = '" + dots + "\\'\nlong = \"\"\"\n\"" + dots + "\"\"\"\"\n'" + dots +
          "' = 1.5\n" + RepeatText("[[variant]]\ngamma = 0.5\n", 10'000),
      "test");
  EXPECT_EQ(table.lists.at("list").size(), 10'000);
  EXPECT_EQ(table.values.at("long"), '"' + dots + '"');
  EXPECT_EQ(table.tables.at("variant").size(), 10'000);
}

TEST(SettingsFile, RefusesAKeyThatWouldOverflowTheStack) {
  for (const char* part : {"a.", "'='.", "\"#,\" . ", "1."}) {
    const std::string key = RepeatText(part, 100'000) + "z";
    for (const std::string& text :
         {key + " = 1", "[" + key + "]", "x = {" + key + " = 1}",
          "x = {y = '''''''', " + key + " = 1}", "# '\n" + key + " = 1"}) {
      EXPECT_INPUT_ERROR(ParseTable(text, "test"), "a dotted key has more than 8 parts");
    }
  }
}

TEST(SettingsFile, NamesAnInvisibleCauseOfASyntaxError) {
  EXPECT_INPUT_ERROR(ParseTable("a = 1\rb = 2\r", "test"), "CR alone");
  EXPECT_INPUT_ERROR(ParseTable("a =\u00a01", "test"), "non-breaking space");
}

TEST(SettingsFile, ReadsTheDeepestNestingThatItAccepts) {
  const auto nest = [](int depth) {
    return "x = " + RepeatText("{a.a.a.a.a.a.a.a = ", depth) + "1" + std::string(depth, '}');
  };
  EXPECT_TRUE(ParseTable(nest(255), "test").tables.contains("x"));
  EXPECT_INPUT_ERROR(ParseTable(nest(10'000), "test"), "nested");
}

}  // namespace
}  // namespace dqn
