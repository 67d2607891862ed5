#include "dataset.hpp"

#include <algorithm>
#include <cctype>
#include <fstream>
#include <random>
#include <set>
#include <stdexcept>

#include "text.hpp"

namespace kertile::bench {
namespace {

using Fields = std::vector<std::string>;

void standardize(Vector& column) {
  const auto [low, high] = std::minmax_element(column.begin(), column.end());
  const double middle = *low / 2 + *high / 2;
  const double reach = *high / 2 - *low / 2;
  const auto count = static_cast<double>(column.size());
  double mean = 0;
  for (double& value : column) {
    value = reach > 0 ? (value - middle) / reach : 0;  // So that squares cannot overflow.
    mean += value / count;
  }
  double variance = 0;
  for (const double value : column) variance += (value - mean) * (value - mean) / count;
  for (double& value : column) value = reach > 0 ? (value - mean) / std::sqrt(variance) : 0;
}

Dataset from_columns(std::vector<Vector> columns) {
  for (Vector& column : columns) standardize(column);
  Dataset data{Matrix<double>(length(columns[0]), length(columns) - 1), columns.back()};
  for (Index i = 0; i < data.points.rows(); ++i) {
    for (Index j = 0; j < data.points.cols(); ++j) data.points[i][j] = columns[j][i];
  }
  return data;
}

// A line ends in LF, CR LF or CR.
bool read_line(std::istream& file, std::string& line) {
  line.clear();
  for (char letter = 0; file.get(letter); line += letter) {
    if (letter == '\r' && file.peek() == '\n') file.get();
    if (letter == '\r' || letter == '\n') return true;
  }
  return !line.empty();
}

char separator_of(const std::string& line) {
  for (const char separator : {'\t', ';', ','}) {
    if (split(line, separator).size() > 1) return separator;
  }
  throw std::invalid_argument(
      "expected features and a target, between commas, semicolons or tabs, in plain UTF-8 text");
}

// A word, and not one that stands for a missing or infinite number.
bool is_name(std::string field) {
  static const std::set<std::string> gaps = {"na",  "nan",     "nat", "null",    "none",
                                             "nil", "missing", "inf", "infinity"};
  if (as_number(field)) return false;
  const auto is_sign = [](unsigned char letter) { return letter < 128 && !std::isalpha(letter); };
  field.erase(std::remove_if(field.begin(), field.end(), is_sign), field.end());
  for (char& letter : field) letter = static_cast<char>(std::tolower(letter & 255));
  return !field.empty() && gaps.count(field) == 0;
}

// Features may be named by whole numbers if the target has a name. Any other line with numbers in
// it is data, whose faults must be reported.
bool is_header(const Fields& fields) {
  const bool target_is_named = is_name(fields.back());
  const auto is_data = [&](const std::string& field) {
    const bool is_whole = field.find_first_not_of("0123456789") == std::string::npos;
    return as_number(field) && !(is_whole && target_is_named);
  };
  if (std::none_of(fields.begin(), fields.end(), is_name)) return false;
  if (std::any_of(fields.begin(), fields.end(), is_data)) return false;
  const auto blank = std::find(fields.begin(), fields.end(), "");
  if (blank == fields.end()) return true;
  throw std::invalid_argument("column " + std::to_string(blank - fields.begin() + 1) +
                              " has no name; remove any title, index or empty column");
}

void append(const Fields& fields, std::vector<Vector>& columns) {
  if (fields.size() != columns.size()) {
    throw std::invalid_argument("expected " + std::to_string(columns.size()) +
                                " fields, as on the first line; got " +
                                std::to_string(fields.size()));
  }
  for (Index j = 0; j < length(fields); ++j) {
    const auto value = as_number(fields[j]);
    if (!value) {
      throw std::invalid_argument("column " + std::to_string(j + 1) +
                                  " must be a plain number such as -1234.5; got '" + fields[j] +
                                  "'");
    }
    columns[j].push_back(*value);
  }
}

}  // namespace

Dataset generate(Index rows, Index features) {
  std::mt19937_64 random(0);
  std::uniform_real_distribution<> uniform;
  std::normal_distribution<> normal;
  std::vector<Vector> columns(features + 1, Vector(rows));
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < features; ++j) columns[j][i] = uniform(random);
    const auto x = [&](Index j) { return columns[j % features][i]; };
    columns[features][i] = std::sin(6 * x(0) * x(1)) + 2 * (x(2) - 0.5) * (x(2) - 0.5) + x(3) +
                           (0.1 + 0.4 * x(0)) * normal(random);
  }
  return from_columns(std::move(columns));
}

Dataset read_csv(const std::string& path, Index most_rows) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::invalid_argument("cannot open " + path);
  std::vector<Vector> columns;
  char separator = ',';
  std::string line;
  for (Index number = 1; read_line(file, line); ++number) {
    if (number == 1 && line.rfind("\xEF\xBB\xBF", 0) == 0) line.erase(0, 3);  // Byte order mark.
    if (line.find_first_not_of(" \t,;\"") == std::string::npos) continue;
    try {
      const bool first = columns.empty();
      if (first) separator = separator_of(line);
      Fields fields = split(line, separator);
      while (fields.size() > std::max<std::size_t>(columns.size(), 2) && fields.back().empty()) {
        fields.pop_back();  // Spreadsheets may end each line with separators.
      }
      if (first) columns.resize(fields.size());
      if (!first || !is_header(fields)) append(fields, columns);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(path + ", line " + std::to_string(number) + ": " + error.what());
    }
    if (most_rows > 0 && length(columns[0]) == most_rows) break;
  }
  if (columns.empty() || columns[0].empty()) {
    throw std::invalid_argument(path + " has no line of numbers");
  }
  return from_columns(std::move(columns));
}

}  // namespace kertile::bench
