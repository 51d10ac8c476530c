#include "backends/kernel_targets.h"

#include <algorithm>

#include "backends/cpu/backend.h"
#include "backends/cpu/kernels/conv/kernels.h"
#include "backends/cpu/kernels/integers/kernels.h"
#include "backends/cpu/kernels/winograd/kernels.h"
#include "core/fail.h"
#include "core/platform/processor.h"

namespace falconet::testing {

std::vector<const cpu::KernelTarget*> runnable_targets() {
  const cpu::CpuFeatures features =
      platform::instruction_features() | platform::all_pipeline_features;
  std::vector<const cpu::KernelTarget*> targets;
  for (const auto tables : {cpu::kernel_tables(), emulated_kernel_tables()}) {
    for (const cpu::ListedKernel& kernel : cpu::list_kernels(tables)) {
      const cpu::KernelTarget* target = kernel.entry->target;
      if (features.has_all(target->needs) && std::ranges::count(targets, target) == 0) {
        targets.push_back(target);
      }
    }
  }
  return targets;
}

std::string name_of(const cpu::KernelEntry& entry) {
  const auto [op, from, to, size] = entry.variant;
  std::string variant;
  if (size != 0) variant += message(",{}", int{size});
  if (op != Op{}) variant += message(",op{}", static_cast<int>(op));
  if (from != DType{} || to != DType{}) {
    variant += op == Op{} ? message(",{},{}", from, to) : message(",{}", to);
  }
  return variant.empty() ? entry.kind->text
                         : message("{}({})", entry.kind->text, variant.substr(1));
}

KernelsUnderTest::KernelsUnderTest(const cpu::KernelTarget& target)
    : target_(target), list_(cpu::list_kernels()) {
  for (const cpu::ListedKernel& kernel : cpu::list_kernels(emulated_kernel_tables())) {
    if (owns(kernel.entry)) list_.push_back(kernel);
  }
  for (cpu::ListedKernel& kernel : list_) kernel.was_called = &was_called_.emplace_back(false);
}

Cases KernelsUnderTest::all_cases() const {
  const cpu::Kernels kernels = selection();
  Cases all;
  const auto add = [&](const Cases& cases) { all.insert(all.end(), cases.begin(), cases.end()); };
  for (const auto cases :
       {gemm_cases, vector_cases, typed_cases, signal_cases, attention_cases, conversion_cases,
        picture_cases, outlier_cases, block_weight_cases, integer_cases}) {
    add(cases());
  }
  if (const auto narrow = kernels.find(cpu::kernel::narrow_groups<float>)) {
    add(narrow_group_cases(narrow.format().lanes));
  }
  if (kernels.find(cpu::kernel::gemm_f32_paired)) add(paired_cases());
  if (kernels.find(cpu::kernel::gemm_bf16)) add(half_cases(Precision::bf16));
  if (kernels.find(cpu::kernel::gemm_fp16)) add(half_cases(Precision::fp16));
  if (stores_halves()) add(half_tensor_cases());
  if (kernels.find(cpu::kernel::integer_gemm).format().input == DType::i16) {
    add(integer_winograd_cases());
  }
  return all;
}

bool KernelsUnderTest::stores_halves() const {
  return target_for({}).backend->for_session({Precision::fp16})->traits().stores_halves;
}

Target KernelsUnderTest::target_for(const KernelCase& test, std::size_t cache_bytes) const {
  cpu::KernelList list = list_;
  std::erase_if(list, [&](const cpu::ListedKernel& kernel) {
    const Index size = kernel.entry->variant.size;
    const bool is_chosen =
        test.winograd_size != 0 || kernel.entry->kind == &cpu::kernel::line_weights.name;
    return is_chosen && size != 0 && size != test.winograd_size;
  });
  return Target(
      cpu::make_backend({list, target_.needs, cache_bytes})->for_session({test.precision}));
}

std::vector<const cpu::KernelEntry*> KernelsUnderTest::own_entries() const {
  std::vector<const cpu::KernelEntry*> entries;
  for (const cpu::ListedKernel& kernel : list_) {
    if (owns(kernel.entry)) entries.push_back(kernel.entry);
  }
  return entries;
}

std::vector<const cpu::KernelEntry*> KernelsUnderTest::take_called() {
  std::vector<const cpu::KernelEntry*> called;
  for (const cpu::ListedKernel& kernel : list_) {
    if (kernel.was_called->exchange(false)) called.push_back(kernel.entry);
  }
  return called;
}

}  // namespace falconet::testing
