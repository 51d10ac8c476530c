#include "backends/cpu/backend.h"

#include "backends/cpu/isa.h"
#include "backends/cpu/routines.h"
#include "backends/reference/backend.h"
#include "core/fail.h"
#include "core/platform/process.h"
#include "ir/decomposition.h"

namespace falconet::cpu {
namespace {

// The entry that takes the step's types, or else any for its primitive, or else null.
const RoutineEntry* entry_for(const Program& program, const Step& step) {
  const PrimitiveKinds kind = kind_of(step.primitive);
  const RoutineEntry* found = nullptr;
  for (const RoutineTable* table : routine_tables()) {
    for (const RoutineEntry& entry : *table) {
      if ((entry.primitive & kind) == 0) continue;
      if (entry.takes_types(program, step)) return &entry;
      found = &entry;
    }
  }
  return found;
}

GemmKernel half_gemm_for(Precision precision, const Kernels& kernels) {
  if (precision == Precision::fp32) return {};
  return kernels.find(precision == Precision::bf16 ? kernel::gemm_bf16 : kernel::gemm_fp16);
}

class CpuBackend final : public HostBackend {
 public:
  CpuBackend(BackendSetup setup, Precision precision)
      : setup_(std::move(setup)),
        kernels_(setup_.kernels, setup_.features),
        precision_(precision),
        half_gemm_(half_gemm_for(precision, kernels_)) {}

  std::string name() const override { return "cpu"; }
  std::string isa() const override {
    return std::string(runnable_isas(setup_.kernels, setup_.features).back());
  }
  void describe(SessionReport& report) const override {
    report.precision = half_gemm_ ? precision_ : Precision::fp32;
  }

  std::shared_ptr<const Backend> for_session(const SessionNeeds& needs) const override {
    if (needs.precision == precision_ && setup_.features.has_all(needs.pipeline) &&
        needs.cache_bytes == 0) {
      return shared_from_this();
    }
    BackendSetup setup = setup_;
    setup.features = setup.features | needs.pipeline;
    if (needs.cache_bytes > 0) setup.cache_bytes = needs.cache_bytes;
    return std::make_shared<CpuBackend>(std::move(setup), needs.precision);
  }
  std::shared_ptr<const Backend> host() const override { return for_session({}); }

  // A matrix unit multiplies far faster than the kernels that give float16.
  BackendTraits traits() const override {
    return {.stores_halves = precision_ == Precision::fp16 &&
                             kernels_.find(kernel::gemm<Float16>) &&
                             !half_gemm_.format().is_for_matrix_unit(),
            .cache_bytes = setup_.cache_bytes};
  }

  // The reference loops are the CPU's own way for the few primitives that have no routine.
  bool supports(const Program& program, const Step& step) const override {
    const RoutineEntry* entry = entry_for(program, step);
    return entry != nullptr ? entry->supports(program, step) : !has_decomposition(step.primitive);
  }

  StepTraits traits(const Program& program, const Step& step) const override {
    StepTraits traits{Layouts(step.inputs.size(), Layout::any),
                      Layouts(step.outputs.size(), Layout::dense)};
    const RoutineEntry* entry = entry_for(program, step);
    if (entry != nullptr && entry->set_traits != nullptr) {
      entry->set_traits({kernels_, program, step, setup_.cache_bytes}, traits);
    }
    return traits;
  }

  bool may_overwrite(const Program& program, const Step& step, std::size_t input) const override {
    const RoutineEntry* entry = entry_for(program, step);
    return entry != nullptr && entry->takes_types(program, step) &&
           entry->may_overwrite(program, step, input);
  }

  HalfUse half_use(const Program& program, const Step& step,
                   const CompileContext& context) const override {
    const RoutineEntry* entry = entry_for(program, step);
    if (entry == nullptr || entry->half_use == nullptr) return HalfUse::none;
    return entry->half_use({kernels_, program, step, context, setup_.cache_bytes, half_gemm_});
  }

 private:
  RoutinePtr compile_step(const Program& program, const Step& step,
                          const CompileContext& context) const override {
    const RoutineEntry* entry = entry_for(program, step);
    if (entry != nullptr && entry->takes_types(program, step)) {
      if (RoutinePtr routine =
              entry->make({kernels_, program, step, context, setup_.cache_bytes, half_gemm_})) {
        if (entry->flushes_subnormals(step)) routine->subnormals = platform::Subnormals::flush;
        return routine;
      }
    }
    RoutinePtr routine = reference::make_routine(program, step, context);
    if (is_cut_build && entry == nullptr && !step.is<Unique, Reinterpret>()) {
      routine->fallback_reason =
          message("this build leaves out the kernels for {}", name_of(step.primitive));
    } else if (!supports(program, step)) {
      routine->fallback_reason = message("there is no {} kernel for {}", name_of(step.primitive),
                                         program.dtype(step.inputs[0]));
    }
    return routine;
  }

  BackendSetup setup_;
  Kernels kernels_;
  Precision precision_;
  GemmKernel half_gemm_;
};

}  // namespace

std::shared_ptr<const HostBackend> make_backend(BackendSetup setup) {
  return std::make_shared<CpuBackend>(std::move(setup), Precision::fp32);
}

std::shared_ptr<const HostBackend> make_backend(const std::string& max_isa) {
  constexpr const char* variable = "FALCONET_MAX_ISA";
  const std::string cap = max_isa.empty() ? platform::environment(variable) : max_isa;
  BackendSetup setup;
  if (!cap.empty()) {
    setup.features = setup.features & isa_mask(cap, max_isa.empty() ? variable : "max_isa");
  }
  return make_backend(std::move(setup));
}

std::vector<std::string> available_isas() {
  const std::vector names = runnable_isas(list_kernels(), platform::instruction_features());
  return {names.begin(), names.end()};
}

}  // namespace falconet::cpu
