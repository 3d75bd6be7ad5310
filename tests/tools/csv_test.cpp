#include "tools/support/csv.h"

#include <catch2/catch.hpp>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

CsvSheet sheet_of(const std::string& text) {
  std::optional<CsvSheet> sheet =
      CsvSheet::find(text, [](const auto& h) { return contains(h, "m") && contains(h, "us"); });
  if (!sheet) refuse("no header");
  return *sheet;
}

int64_t integer_in(const std::string& text) {
  const CsvSheet sheet = sheet_of(text);
  return sheet.integer(sheet.records().at(0), "m").value_or(-1);
}

double real_in(const std::string& text) {
  const CsvSheet sheet = sheet_of(text);
  return sheet.real(sheet.records().at(0), "us").value_or(-1);
}

TEST_CASE("numbers read as their locale meant them") {
  CHECK(integer_in("m,us\n4096.0,1") == 4096);
  CHECK(integer_in("m,us\n\"4,096\",1") == 4096);
  CHECK(integer_in("m,us\n\"1,000\",1") == 1000);
  CHECK(integer_in("m;us\n4.096;1") == 4096);
  CHECK(integer_in("m;us\n4 096;1") == 4096);
  CHECK(integer_in("m,us\n4.096E+03,1") == 4096);
  CHECK(real_in("m;us\n1;7,77") == 7.77);
  CHECK(real_in("m;us\n1;1.614,5") == 1614.5);
  CHECK(real_in("m,us\n1,\"1,614.5\"") == 1614.5);
  CHECK(real_in("m,us\n1,1.614") == 1.614);
}

TEST_CASE("a number that could be two, or has lost digits, is refused") {
  CHECK_THROWS_WITH(integer_in("m;us\n1.000;1"), Catch::Contains("could be 1 or 1000"));
  CHECK_THROWS_WITH(real_in("m\tus\n1\t1,614"), Catch::Contains("could be 1614 or 1.614"));
  CHECK_THROWS_WITH(integer_in("m,us\n1.05E+06,1"), Catch::Contains("lost digits"));
  CHECK_THROWS_WITH(integer_in("m,us\n1.5,1"), Catch::Contains("not a whole number"));
}

TEST_CASE("records keep their line numbers past titles, comments, blanks and quoted line breaks") {
  const CsvSheet sheet =
      sheet_of("My shapes\n\n M ; Us ;Note\n;;\n# why\n1;2;\"a\nb\"\n3;4;5\" disk\n");
  CHECK(sheet.header_line() == 3);
  REQUIRE(sheet.records().size() == 2);
  CHECK(sheet.records()[0].line == 6);
  CHECK(sheet.cell(sheet.records()[0], "note") == "a\nb");
  CHECK(sheet.records()[1].line == 8);
}

TEST_CASE("text that a spreadsheet would run is written as text, and reads back the same") {
  const std::vector<std::string> cells = {"=1+1", "@cmd", "a,\"b\"", "-5", "'x", "#1"};
  CHECK(csv_line(cells) == "'=1+1,'@cmd,\"a,\"\"b\"\"\",-5,''x,'#1");
  CHECK(split_csv(csv_line(cells), ',').at(0).cells == cells);
}

}  // namespace
}  // namespace pyhip_aot::tools
