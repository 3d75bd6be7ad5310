#include <catch2/catch.hpp>

#include "tools/support/csv_sheet.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

CsvSheet sheet_of(std::string_view text) {
  std::optional<CsvSheet> sheet =
      CsvSheet::find(text, {{"m", "us"}, [](const std::string& name) { return name == "note"; }});
  if (!sheet) refuse("no header");
  return *sheet;
}

std::vector<CsvRecord> rows_of(const CsvSheet& sheet) {
  std::vector<CsvRecord> rows;
  sheet.for_each([&](const CsvRecord& record) {
    if (record.kind == CsvRecord::Kind::kRow) rows.push_back(record);
  });
  return rows;
}

// A letter a record: h for a header, r for a row, # for a remark and ! for a fault.
std::string kinds_in(std::string_view text) {
  std::string kinds;
  sheet_of(text).for_each([&](const CsvRecord& record) {
    const bool is_fault = record.kind == CsvRecord::Kind::kRow && !record.fault.empty();
    kinds += is_fault ? '!' : "hr#"[static_cast<int>(record.kind)];
  });
  return kinds;
}

int64_t integer_in(std::string_view text) {
  const CsvSheet sheet = sheet_of(text);
  return sheet.integer(rows_of(sheet).at(0), "m").value_or(-1);
}

double real_in(std::string_view text) {
  const CsvSheet sheet = sheet_of(text);
  return sheet.real(rows_of(sheet).at(0), "us").value_or(-1);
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
  const std::vector<CsvRecord> rows = rows_of(sheet);
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].line == 6);
  CHECK(sheet.text(rows[0], "note") == "a\nb");
  CHECK(rows[1].line == 8);
  CHECK(sheet.text(rows[1], "note") == "5\" disk");
}

TEST_CASE("every line is a header, a row, a remark or a fault") {
  CHECK(kinds_in("Run 2\n1,2\n3;4\nm,us\n5,6\nM,US\n\nTotal,8") == "#rrhrh##");
  CHECK(kinds_in("note,m,us\n#1,1,2\n# a,1,2\n#a,1,2\n'#a,1,2\nTotal,1,2\nTotal,,") == "hr#!rr#");
  CHECK(kinds_in("m,us,note\n1,2,\"\n3,4\n5,6,\"\n") == "hrrr");
  CHECK(kinds_in("m,us,note\n1,2,\"from\n3,4\n5,6,to\"\n") == "h!rr");
  CHECK(kinds_in("m,us\n# a, \"b\n1,2\n# c\"\n\"# d, e\",\n#3,4") == "h#r###");
  CHECK(kinds_in("# m,us\n1,2\n# us,m\n3,4") == "hr!r");
  CHECK(kinds_in("m  us\r1\t2\r3 4 5") == "hr!");
}

TEST_CASE("text that a spreadsheet would run is written as text, and reads back the same") {
  const std::vector<std::string> cells = {"#a", "=1+1", "@cmd", "a,\"b\"", "-5", "'x", "'=", "#1"};
  CHECK(csv_line(cells) == "'#a,'=1+1,'@cmd,\"a,\"\"b\"\"\",-5,'x,''=,#1");
  std::vector<std::string> again = split_csv_line(csv_line(cells), ',').cells;
  for (std::string& cell : again) cell = std::string(free_text(cell));
  CHECK(again == cells);
}

}  // namespace
}  // namespace pyhip_aot::tools
