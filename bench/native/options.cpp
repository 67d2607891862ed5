#include "options.hpp"

#include <functional>
#include <map>
#include <set>
#include <stdexcept>

#include "text.hpp"

namespace kertile::bench {

const char* const kUsage = R"(Usage: kertile-bench [OPTION]...
Times kertile's core, and sets its hot loops beside this machine's ceilings.

  --csv FILE          numbers, with the target last (default: generated data)
  --rows N            rows to generate, or the first N of the file (default: 2000, or all)
  --features N        features to generate (8)
  --loss NAME         quantile or expectile (quantile)
  --levels A,B...     (0.05,0.25,0.5,0.75,0.95)
  --kernel NAME       gaussian, laplace, matern or manhattan (gaussian)
  --lam X             of the single solve, and the end of the paths (1e-5)
  --width X           of the solve and the paths (the root of the number of features)
  --tol X             relative duality gap (1e-3)
  --solver NAME       auto, smo or sweep (auto)
  --cache-size MB     (1024)
  --threads N         for the jobs; hot loops always use one (1)
  --instruction-set NAME   (the widest that this processor has)
  --blas LIBRARY      a shared library with BLAS and LAPACK (the one found at build time)
  --only A,B...       of rows, solve, paths, grid, search, predict, loops (all)
  --json              print JSON in place of tables
  --help
)";

namespace {

using Setter = std::function<void(const std::string&)>;

double positive(const std::string& text) {
  const double value = as_number(text).value_or(0);
  if (value <= 0) throw std::invalid_argument("a positive number");
  return value;
}

int count(const std::string& text) {
  const double value = as_number(text).value_or(0);
  if (value < 1 || value > 1e8 || value != std::floor(value)) {
    throw std::invalid_argument("a whole number from 1 to 100000000");
  }
  return static_cast<int>(value);
}

std::string one_of(const std::string& text, const std::set<std::string>& choices) {
  if (choices.count(text) > 0) return text;
  std::string allowed = "one of";
  for (const std::string& choice : choices) allowed += " " + choice;
  throw std::invalid_argument(allowed);
}

Vector levels(const std::string& text) {
  std::set<double> distinct;
  for (const std::string& field : split(text, ',')) distinct.insert(as_number(field).value_or(0));
  if (*distinct.begin() <= 0 || *distinct.rbegin() >= 1) {
    throw std::invalid_argument("numbers in (0, 1), with commas between them");
  }
  return {distinct.begin(), distinct.end()};
}

std::vector<std::string> parts(const std::string& text) {
  std::vector<std::string> names = split(text, ',');
  for (const std::string& name : names) {
    one_of(name, {"rows", "solve", "paths", "grid", "search", "predict", "loops"});
  }
  return names;
}

std::map<std::string, Setter> setters(Options& options) {
  const auto into = [](auto& field, auto read) -> Setter {
    return [&field, read](const std::string& text) { field = read(text); };
  };
  const auto word = [](const std::string& text) { return text; };
  const auto solver = [](const std::string& text) {
    return one_of(text, {"auto", "smo", "sweep"});
  };
  return {{"--csv", into(options.csv, word)},
          {"--rows", into(options.rows, count)},
          {"--features", into(options.features, count)},
          {"--loss", into(options.loss, word)},
          {"--levels", into(options.levels, levels)},
          {"--kernel", into(options.kernel, word)},
          {"--lam", into(options.lam, positive)},
          {"--width", into(options.width, positive)},
          {"--tol", into(options.tol, positive)},
          {"--solver", into(options.solver, solver)},
          {"--cache-size", into(options.cache_size, positive)},
          {"--threads", into(options.threads, count)},
          {"--instruction-set", into(options.instruction_set, word)},
          {"--blas", into(options.blas, word)},
          {"--only", into(options.only, parts)}};
}

void set(const Setter& setter, const std::string& name, const std::string& value) {
  try {
    setter(value);
  } catch (const std::invalid_argument& allowed) {
    throw std::invalid_argument(name + " must be " + allowed.what() + "; got '" + value + "'");
  }
}

}  // namespace

Options parse_options(const std::vector<std::string>& arguments) {
  Options options;
  const auto known = setters(options);
  for (Index i = 0; i < length(arguments); ++i) {
    const std::string& name = arguments[i];
    if (name == "--json" || name == "--help") {
      (name == "--json" ? options.json : options.help) = true;
      continue;
    }
    if (known.count(name) == 0) throw std::invalid_argument("no option " + name + "; see --help");
    if (++i == length(arguments)) throw std::invalid_argument(name + " needs a value");
    set(known.at(name), name, arguments[i]);
  }
  return options;
}

}  // namespace kertile::bench
