// Runs every case on every kernel table against the reference, with guard pages around all buffers.
#include <gmock/gmock.h>

#include <set>

#include "backends/cpu/backend.h"
#include "backends/cpu/kernels/tables.h"
#include "backends/kernel_cases.h"
#include "backends/sixteen_lanes.h"

namespace falconet::cpu {

void PrintTo(const Kernels& kernels, std::ostream* stream) {
  *stream << kernels.isa;
}

}  // namespace falconet::cpu

namespace falconet::testing {
namespace {

using cpu::Kernels;

// Small enough that these small cases are cut into bands and blocks.
constexpr std::size_t tiny_cache = 32768;
constexpr std::size_t usual_cache = 1 << 20;

std::vector<Kernels> tables() {
  std::vector<Kernels> all = cpu::runnable_kernels();
#if defined(__aarch64__)
  constexpr std::array<std::string_view, 2> tunings = {"cortex_a53", "cortex_a55"};
  for (std::size_t i = 0, count = std::min(all.size(), tunings.size()); i < count; ++i) {
    all.emplace_back(cpu::for_in_order_cores(all[i])).isa = tunings.at(i);
  }
#else
  all.push_back(
      {"sixteen_lanes", sixteen_lane_products, all.front().vectors, &sixteen_lane_integers});
#endif
  return all;
}

Target target_for(Kernels kernels, const KernelCase& test, std::size_t cache,
                  Precision precision = Precision::fp32) {
  auto& methods = kernels.products.winograd;
  for (const cpu::WinogradKernels method : methods) {
    if (method.size == test.winograd_size) methods.fill(method);
  }
  return Target(cpu::make_backend(kernels, cache)->for_session({precision}));
}

// The reference takes longer than all the kernels, so the tables share its results.
using SolvedCases = std::vector<std::pair<KernelCase, Outcome>>;

SolvedCases solve(const Cases& cases) {
  SolvedCases solved;
  solved.reserve(cases.size());
  for (const KernelCase& test : cases) solved.emplace_back(test, execute_on_reference(test.design));
  return solved;
}

void check(const Kernels& kernels, const SolvedCases& cases,
           Precision precision = Precision::fp32) {
  for (const auto& [test, expected] : cases) {
    SCOPED_TRACE(test.name);
    const Outcome alone = execute(test.design, target_for(kernels, test, usual_cache, precision), 1,
                                  Placement::guard_after);
    EXPECT_THAT(alone.kernels(), ::testing::HasSubstr(test.kernel));
    EXPECT_TRUE(agrees(alone, expected, test.tolerance));
    const Target banded = target_for(kernels, test, tiny_cache, precision);
    EXPECT_TRUE(
        agrees(execute(test.design, banded, 1, Placement::guard_before), expected, test.tolerance));
    // Sharing out the work changes no bit.
    EXPECT_TRUE(agrees(execute(test.design, banded, 3, Placement::guard_after), alone, 0));
    EXPECT_TRUE(agrees(execute(test.design, banded, 2, Placement::arena), alone, 0));
  }
}

class KernelTable : public ::testing::TestWithParam<Kernels> {};

TEST_P(KernelTable, ProductsAgreeWithTheReference) {
  static const SolvedCases cases = solve(product_cases());
  check(GetParam(), cases);
}

TEST_P(KernelTable, NarrowGroupsAgreeWithTheReference) {
  const cpu::ProductKernels& products = GetParam().products;
  if (products.narrow_groups == nullptr) GTEST_SKIP() << "its vectors are short";
  check(GetParam(), solve(narrow_group_cases(products.gemm.format.lanes)));
}

TEST_P(KernelTable, PairedProductsAgreeWithTheReference) {
  if (GetParam().products.paired_gemm.run == nullptr) GTEST_SKIP() << "its vectors are short";
  check(GetParam(), solve(paired_cases()));
}

TEST_P(KernelTable, VectorKernelsAgreeWithTheReference) {
  static const SolvedCases cases = solve(vector_cases());
  check(GetParam(), cases);
}

TEST_P(KernelTable, OddInputsReachOnlyTheirOwnWindows) {
  static const SolvedCases cases = solve(uneven_cases());
  check(GetParam(), cases);
}

TEST_P(KernelTable, ElementwiseWorkKeepsSubnormals) {
  static const SolvedCases cases = solve(subnormal_cases());
  check(GetParam(), cases);
}

TEST_P(KernelTable, ProductsFlushSubnormalWeightsOnEveryThread) {
  const Design design = [](Sketch& b) {
    return b.matmul(b.random_input({301, 67}, 1, 2), b.weights({67, 99}, 1e-40F, 2e-40F));
  };
  const Outcome outcome = execute(design, Target(cpu::make_backend(GetParam(), usual_cache)), 3);
  EXPECT_THAT(outcome.output, ::testing::Each(0));
}

TEST_P(KernelTable, ProductsWithWeightsInBlocksAgreeWithTheReference) {
  static const SolvedCases cases = solve(block_weight_cases());
  check(GetParam(), cases);
}

TEST_P(KernelTable, ProductsOfHalvesAgreeWithTheReferenceOrAreReportedAbsent) {
  const auto check_precision = [](Precision precision, DType dtype, bool is_present) {
    SessionReport report;
    cpu::make_backend(GetParam(), usual_cache)->for_session({precision})->describe(report);
    EXPECT_EQ(report.precision, is_present ? precision : Precision::fp32);
    if (is_present) check(GetParam(), solve(half_cases(dtype)), precision);
  };
  check_precision(Precision::bf16, DType::bf16, GetParam().bf16 != nullptr);
  check_precision(Precision::fp16, DType::f16, GetParam().fp16 != nullptr);
}

TEST_P(KernelTable, IntegerKernelsGiveTheReferencesBits) {
  static const SolvedCases cases = solve(integer_cases());
  check(GetParam(), cases);
}

TEST_P(KernelTable, IntegerWinogradGivesTheReferencesBits) {
  if (GetParam().integers->winograd[0].size == 0) GTEST_SKIP() << "its products are of bytes";
  for (const cpu::IntegerWinogradKernels method : GetParam().integers->winograd) {
    cpu::IntegerKernels integers = *GetParam().integers;
    integers.winograd.fill(method);
    Kernels kernels = GetParam();
    kernels.integers = &integers;
    check(kernels, solve(integer_winograd_cases(method)));
  }
}

INSTANTIATE_TEST_SUITE_P(EachInstructionSet, KernelTable, ::testing::ValuesIn(tables()),
                         ::testing::PrintToStringParamName());

std::set<int> unreached;

// Puts a function in front of a kernel that notes when it is called.
template <int Number, typename Result, typename... Arguments>
void watch(Result (*&kernel)(Arguments...)) {
  static Result (*original)(Arguments...);
  original = kernel;
  unreached.insert(Number);
  kernel = [](Arguments... arguments) {
    unreached.erase(Number);
    return original(arguments...);
  };
}

template <typename... Kernel>
void watch_all(Kernel&... kernels) {
  [&]<int... Numbers>(std::integer_sequence<int, Numbers...>) {
    (watch<Numbers>(kernels), ...);
  }(std::make_integer_sequence<int, sizeof...(Kernel)>{});
}

// The bindings stop compiling when the table gains an entry, which must then be listed here. The
// tests of the eager operations run the pictures' kernels, and every conversion and combination.
// Narrow groups and pairs have tests of their own, since not every table has them.
TEST(KernelCases, ReachEveryEntryOfTheTable) {
  Kernels kernels = cpu::runnable_kernels().back();
  auto& [gemm, paired_gemm, along_columns, along_depth, depthwise, narrow_groups, vector_groups,
         winograd] = kernels.products;
  auto& [two, four, six] = winograd;
  auto& [strip, wrap, elements, pictures, block_weights, softmax_across, softmax_down, normalize,
         sum, minimum, maximum, max_pool, average_pool, resample] = kernels.vectors;
  watch_all(gemm.run, along_columns, along_depth, depthwise, two.weights, two.input, two.output,
            four.weights, four.input, four.output, six.weights, six.input, six.output, two.direct,
            four.direct, six.direct, wrap, elements.copy, elements.transpose, block_weights.widen,
            block_weights.multiply, elements.masked_copy, softmax_across, softmax_down, normalize,
            sum.across, sum.down, minimum.across, minimum.down, maximum.across, maximum.down,
            max_pool, average_pool, resample);
  for (const auto& cases :
       {product_cases(), vector_cases(), uneven_cases(), block_weight_cases()}) {
    for (const KernelCase& test : cases)
      execute(test.design, target_for(kernels, test, usual_cache));
  }
  EXPECT_THAT(unreached, ::testing::IsEmpty());
}

TEST(KernelCases, ReachEveryIntegerKernel) {
  Kernels kernels = cpu::runnable_kernels().back();
  cpu::IntegerKernels integers = *kernels.integers;
  kernels.integers = &integers;
  auto& [format, gemm, tile, lane_taps, interleave, depthwise, winograd, quantize, look_up, combine,
         max_pool, average_pool, blend] = integers;
  watch_all(gemm, interleave, depthwise, quantize, look_up, combine, max_pool, average_pool, blend);
  for (const KernelCase& test : integer_cases()) {
    execute(test.design, target_for(kernels, test, usual_cache));
  }
  EXPECT_THAT(unreached, ::testing::IsEmpty());
}

}  // namespace
}  // namespace falconet::testing
