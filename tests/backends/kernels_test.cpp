// Runs every case on every target of the kernel list against the reference, with guard pages around
// all buffers.
#include <gmock/gmock.h>

#include "backends/cpu/kernels/conv/kernels.h"
#include "backends/cpu/kernels/integers/kernels.h"
#include "backends/kernel_targets.h"

namespace falconet::testing {
namespace {

// Small enough that these small cases are cut into several cache blocks.
constexpr std::size_t tiny_cache = 32768;

// The reference takes longer than all the kernels, so the targets share its results.
using SolvedCases = std::vector<std::pair<KernelCase, Outcome>>;

SolvedCases solve(const Cases& cases) {
  SolvedCases solved;
  solved.reserve(cases.size());
  for (const KernelCase& test : cases) solved.emplace_back(test, execute_on_reference(test.design));
  return solved;
}

class KernelTable : public ::testing::TestWithParam<const cpu::KernelTarget*> {
 protected:
  void check(const SolvedCases& cases) {
    for (auto [test, expected] : cases) {
      SCOPED_TRACE(test.name);
      kernels.take_called();
      const Outcome alone =
          execute(test.design, kernels.target_for(test), 1, Placement::guard_after);
      if (!has_matrix_unit()) {
        EXPECT_THAT(alone.kernels(), ::testing::HasSubstr(test.kernel));
      } else if (test.kernel.find("int8 gemm of") != std::string::npos &&
                 alone.kernels().find("int8") == std::string::npos) {
        expected = execute_on_reference(without_int8(test.design));
      }
      EXPECT_TRUE(agrees(alone, expected, test.tolerance));
      if (called_only_kernels_of_other_targets()) continue;  // Their own tests do the rest.
      const Target blocked = kernels.target_for(test, tiny_cache);
      EXPECT_TRUE(agrees(execute(test.design, blocked, 1, Placement::guard_before), expected,
                         test.tolerance));
      // Sharing out the work changes no bit.
      EXPECT_TRUE(agrees(execute(test.design, blocked, 3, Placement::guard_after), alone, 0));
      EXPECT_TRUE(agrees(execute(test.design, blocked, 2, Placement::arena), alone, 0));
    }
  }

  KernelsUnderTest kernels{*GetParam()};

 private:
  // It outruns the methods that some cases expect. EveryEntryIsReachedByACase shows that it runs.
  bool has_matrix_unit() const {
    return kernels.selection().find(cpu::kernel::integer_gemm).format().is_for_matrix_unit();
  }

  bool called_only_kernels_of_other_targets() {
    const std::vector called = kernels.take_called();
    return !called.empty() &&
           std::ranges::none_of(called, [&](auto entry) { return kernels.owns(entry); });
  }
};

TEST_P(KernelTable, EveryEntryIsReachedByACase) {
  std::vector left = kernels.own_entries();
  // The last cases are those of the instruction sets that add only a few kernels.
  for (Cases cases = kernels.all_cases(); !cases.empty() && !left.empty(); cases.pop_back()) {
    execute(cases.back().design, kernels.target_for(cases.back()));
    for (const cpu::KernelEntry* entry : kernels.take_called()) std::erase(left, entry);
  }
  std::vector<std::string> unreached;
  unreached.reserve(left.size());
  for (const cpu::KernelEntry* entry : left) unreached.push_back(name_of(*entry));
  EXPECT_THAT(unreached, ::testing::IsEmpty());
}

TEST_P(KernelTable, GemmsAndConvolutionsAgreeWithTheReference) {
  static const SolvedCases cases = solve(gemm_cases());
  check(cases);
}

TEST_P(KernelTable, NarrowGroupsAgreeWithTheReference) {
  const auto narrow = kernels.selection().find(cpu::kernel::narrow_groups<float>);
  if (!narrow) GTEST_SKIP() << "its vectors are short";
  check(solve(narrow_group_cases(narrow.format().lanes)));
}

TEST_P(KernelTable, PairedGemmsAgreeWithTheReference) {
  if (!kernels.selection().find(cpu::kernel::gemm_f32_paired))
    GTEST_SKIP() << "its vectors are short";
  check(solve(paired_cases()));
}

TEST_P(KernelTable, VectorKernelsAgreeWithTheReference) {
  static const SolvedCases cases = solve(vector_cases());
  check(cases);
}

TEST_P(KernelTable, OtherTypesAndIndexingAgreeWithTheReference) {
  static const SolvedCases cases = solve(typed_cases());
  check(cases);
}

TEST_P(KernelTable, SignalsAndPointsAgreeWithTheReference) {
  static const SolvedCases cases = solve(signal_cases());
  check(cases);
}

TEST_P(KernelTable, AttentionAgreesWithTheReference) {
  static const SolvedCases cases = solve(attention_cases());
  check(cases);
}

TEST_P(KernelTable, ConversionsGiveTheReferencesBits) {
  static const SolvedCases cases = solve(conversion_cases());
  check(cases);
}

TEST_P(KernelTable, PicturesAgreeWithTheReference) {
  static const SolvedCases cases = solve(picture_cases());
  check(cases);
}

TEST_P(KernelTable, OutliersReachOnlyTheirOwnWindows) {
  static const SolvedCases cases = solve(outlier_cases());
  check(cases);
}

TEST_P(KernelTable, ElementwiseWorkKeepsSubnormals) {
  static const SolvedCases cases = solve(subnormal_cases());
  check(cases);
}

TEST_P(KernelTable, BlockQuantizedWeightsAgreeWithTheReference) {
  static const SolvedCases cases = solve(block_weight_cases());
  check(cases);
}

TEST_P(KernelTable, IntegerKernelsGiveTheReferencesBits) {
  static const SolvedCases cases = solve(integer_cases());
  check(cases);
}

TEST_P(KernelTable, IntegerWinogradGivesTheReferencesBits) {
  if (kernels.selection().find(cpu::kernel::integer_gemm).format().input != DType::i16) {
    GTEST_SKIP() << "it multiplies bytes";
  }
  check(solve(integer_winograd_cases()));
}

TEST_P(KernelTable, GemmsFlushSubnormalWeightsOnEveryThread) {
  const Design design = [](Sketch& b) {
    return b.matmul(b.random_input({301, 67}, 1, 2), b.weights({67, 99}, 1e-40F, 2e-40F));
  };
  EXPECT_THAT(execute(design, kernels.target_for({}), 3).output, ::testing::Each(0));
}

TEST_P(KernelTable, HalfPrecisionGemmsAgreeWithTheReferenceOrAreReportedAbsent) {
  const auto check_precision = [&](Precision precision, const cpu::GemmKind& kind) {
    const bool is_present{kernels.selection().find(kind)};
    SessionReport report;
    kernels.target_for({}).backend->for_session({precision})->describe(report);
    EXPECT_EQ(report.precision, is_present ? precision : Precision::fp32);
    if (is_present) check(solve(half_cases(precision)));
  };
  check_precision(Precision::bf16, cpu::kernel::gemm_bf16);
  check_precision(Precision::fp16, cpu::kernel::gemm_fp16);
}

TEST_P(KernelTable, LayersInFloat16AgreeWithTheReference) {
  if (!kernels.stores_halves()) GTEST_SKIP() << "its tensors stay float32";
  static const SolvedCases cases = solve(half_tensor_cases());
  check(cases);
}

INSTANTIATE_TEST_SUITE_P(EachInstructionSet, KernelTable, ::testing::ValuesIn(runnable_targets()),
                         [](const auto& each) { return each.param->name; });

}  // namespace
}  // namespace falconet::testing
