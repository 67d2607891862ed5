#include "report.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>

namespace kertile::bench {
namespace {

std::string show(const Cell& cell, bool json) {
  std::ostringstream text;
  if (const auto* words = std::get_if<std::string>(&cell)) {
    if (!json) return *words;
    text << std::quoted(*words);
    return text.str();
  }
  const double number = std::get<double>(cell);
  if (!std::isfinite(number)) return json ? "null" : "-";
  text << std::setprecision(json || number == std::floor(number) ? 12 : 4) << number;
  return text.str();
}

}  // namespace

void print_text(const std::vector<Table>& tables) {
  for (const Table& table : tables) {
    if (table.rows.empty()) continue;
    std::vector<std::vector<Cell>> lines = table.rows;
    lines.emplace(lines.begin(), table.columns.begin(), table.columns.end());
    std::vector<int> widths(table.columns.size());
    for (const auto& line : lines) {
      for (std::size_t j = 0; j < line.size(); ++j) {
        widths[j] = std::max(widths[j], static_cast<int>(show(line[j], false).size()));
      }
    }
    for (const auto& line : lines) {
      for (std::size_t j = 0; j < line.size(); ++j) {
        std::cout << (j == 0 ? "" : "  ") << (j == 0 ? std::left : std::right)
                  << std::setw(widths[j]) << show(line[j], false);
      }
      std::cout << '\n';
    }
    std::cout << '\n';
  }
}

void print_json(const std::vector<Table>& tables) {
  for (const Table& table : tables) {
    std::cout << (&table == tables.data() ? "{\n  " : ",\n  ") << std::quoted(table.name) << ": [";
    for (const auto& row : table.rows) {
      std::cout << (&row == table.rows.data() ? "\n    {" : ",\n    {");
      for (std::size_t j = 0; j < row.size(); ++j) {
        std::cout << (j == 0 ? "" : ", ") << std::quoted(table.columns[j]) << ": "
                  << show(row[j], true);
      }
      std::cout << '}';
    }
    std::cout << "\n  ]";
  }
  std::cout << "\n}\n";
}

}  // namespace kertile::bench
