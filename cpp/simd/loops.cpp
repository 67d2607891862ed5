// Compiled once for each instruction set, with KERTILE_LOOPS as the name of its table.
//
// Everything that this file calls must have internal linkage. The linker keeps just one copy of an
// inline function or template that two files share, and if that is the AVX-512 copy, older
// processors crash. So nothing here uses the standard library, or a method of View.
#include "simd/loops.hpp"

#include "simd/coordinates.hpp"
#include "simd/kernel_rows.hpp"
#include "simd/kernel_terms.hpp"
#include "simd/nearest.hpp"
#include "simd/products.hpp"
#include "simd/row_terms.hpp"

namespace kertile {
namespace {

template <class T>
constexpr TypedLoops<T> kTypedLoops = {add_products<T>, descend<T>, find_partner<T>,
                                       ascend_block<T>, add_row<T>};

template <class... Formula>
constexpr Loops make_loops(FormulaList<Formula...> /*formulas*/) noexcept {
  static_assert(sizeof...(Formula) < kMostKernels);
  return {kInstructionSet,
          {{Formula::kName, kernel_rows<Formula, float>, kernel_rows<Formula, double>,
            distance_rows<Formula::kPower>, kernel_values<Formula, float>,
            kernel_values<Formula, double>}...},
          kTypedLoops<float>,
          kTypedLoops<double>,
          add_up,
          relax,
          find_defect,
          proximal_rows,
          {kTermLoops<Constant>, kTermLoops<Linear>, kTermLoops<Gaussian>, kTermLoops<Matern>,
           kTermLoops<Laplace>, kTermLoops<Manhattan>},
          matching_sum,
          rate_points,
          last_pivot};
}

}  // namespace

constexpr Loops KERTILE_LOOPS = make_loops(Formulas{});

}  // namespace kertile
