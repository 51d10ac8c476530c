// Times every kernel of the list that this processor can run, on one thread.
//
// A benchmark is named target/kernels/workload, and times the routines that call those kernels. A
// kernel that none of the workloads below calls is timed on a test case. One that only packs
// constant weights is not timed.
#include <benchmark/benchmark.h>

#include <cstring>
#include <map>

#include "backends/kernel_targets.h"
#include "backends/step_info.h"
#include "core/fail.h"
#include "core/platform/processor.h"

namespace falconet::testing {
namespace {

Design convolution(const Shape& input, Index channels, const Window& window, Index groups = 1) {
  return [=](Sketch& b) {
    return b.channels_last(b.relu(b.convolve(b.image(input), channels, window, groups)));
  };
}

Design integer_convolution(const Shape& input, Index channels, const Window& window,
                           Index groups = 1) {
  return [=](Sketch& b) {
    const auto each = [&](double value) { return b.full(DType::f32, {channels}, value); };
    const Shape filter = {channels, input[1] / groups, window[0].taps, window[1].taps};
    const std::array inputs = {b.cast(b.image(input), DType::u8),
                               b.cast(b.weights(filter, -99, 99), DType::i8),
                               each(0),
                               each(0.01),
                               each(0),
                               b.full(DType::f32, {}, 0)};
    const Shape shape = {1, channels, outputs_along(window[0], input[2]),
                         outputs_along(window[1], input[3])};
    return b.channels_last(
        b.emit(IntegerConv{window, groups}, inputs, {{DType::u8, shape}}).front());
  };
}

// Layers of the sizes that MobileNet, ResNet and small transformers have.
Cases workloads() {
  Cases cases;
  const auto add = [&](const std::string& name, const Design& design) -> KernelCase& {
    return cases.emplace_back(KernelCase{name, "", design});
  };
  const Design pointwise = convolution({1, 256, 28, 28}, 256, square(1));
  add("1x1 256 to 256 at 28", pointwise);
  for (const Precision precision : {Precision::fp16, Precision::bf16}) {
    add("1x1 256 to 256 at 28", pointwise).precision = precision;
  }
  add("1x1 96 to 24 at 56", convolution({1, 96, 56, 56}, 24, square(1)));
  add("3x3 stride 2 64 to 128 at 56", convolution({1, 64, 56, 56}, 128, square(3, 2, 1)));
  for (const Index size : {2, 4, 6}) {
    add("3x3 64 to 64 at 56", convolution({1, 64, 56, 56}, 64, square(3, 1, 1))).winograd_size =
        size;
  }
  for (const Index taps : {3, 5, 7}) {
    add(message("depthwise {0}x{0} 192 at 28", taps),
        convolution({1, 192, 28, 28}, 192, square(taps, 1, taps / 2), 192));
  }
  add("int8 1x1 256 to 256 at 28", integer_convolution({1, 256, 28, 28}, 256, square(1)));
  add("int8 3x3 64 to 64 at 56", integer_convolution({1, 64, 56, 56}, 64, square(3, 1, 1)));
  add("int8 depthwise 3x3 192 at 28",
      integer_convolution({1, 192, 28, 28}, 192, square(3, 1, 1), 192));
  add("1x1024 by 1024x1024",
      [](Sketch& b) { return b.matmul(b.random_input({1, 1024}), b.weights({1024, 1024})); });
  add("8 heads of 1x512 by 512x64", [](Sketch& b) {
    return b.matmul(b.random_input({8, 1, 512}), b.random_input({8, 512, 64}));
  });
  add("591 rows of 197", [](Sketch& b) { return b.softmax(b.random_input({591, 197}), 1); });
  add("512x512", [](Sketch& b) { return b.permute(b.random_input({512, 512}), {1, 0}); });
  return cases;
}

// A case that is compiled, and has its memory.
class Runner {
 public:
  Runner(const KernelsUnderTest& kernels, const KernelCase& test)
      : target_(kernels.target_for(test, platform::level2_cache_bytes())),
        compiled_(test.design, target_),
        shared_(compiled_.executable->scratch().shared),
        per_thread_(compiled_.executable->scratch().per_thread) {
    for (const Buffer& buffer : compiled_.program.buffers) {
      buffers_.push_back(memory_.emplace_back(buffer.bytes).data());
      bytes_ += buffer.bytes;
    }
    const auto& inputs = compiled_.sketch.input_elements;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      std::memcpy(buffers_[i], inputs[i].data(), inputs[i].size() * sizeof(float));
    }
  }

  void run() {
    compiled_.executable->run(
        {buffers_, shared_.data(), per_thread_.data(), 0, compiled_.team, compiled_.never});
  }

  std::size_t bytes() const { return bytes_; }

  double multiply_adds() const {
    double count = 0;
    for (const Step& step : compiled_.program.steps) {
      count += static_cast<double>(describe_step(compiled_.program, step).multiply_adds);
    }
    return count;
  }

 private:
  Target target_;
  CompiledDesign compiled_;
  Memory shared_;
  Memory per_thread_;
  std::deque<Memory> memory_;
  std::vector<std::byte*> buffers_;
  std::size_t bytes_ = 0;
};

// What one run of a case shows.
struct Trial {
  Trial(KernelsUnderTest& kernels, const KernelCase& tried) : test(tried) {
    Runner runner(kernels, test);
    kernels.take_called();
    runner.run();
    bytes = runner.bytes();
    for (const cpu::KernelEntry* entry : kernels.take_called()) {
      if (kernels.owns(entry)) called.push_back(entry);
    }
  }

  // It calls fewer other kernels, or else has more data.
  bool is_better_than(const Trial& other) const {
    return std::pair(called.size(), other.bytes) < std::pair(other.called.size(), bytes);
  }

  KernelCase test;
  std::vector<const cpu::KernelEntry*> called;  // Only the target's own.
  std::size_t bytes = 0;
};

// The workloads that call the target's kernels, and the best test case for each other kernel.
std::map<std::string, KernelCase> benchmarks_of(KernelsUnderTest& kernels) {
  std::map<std::string, KernelCase> chosen;
  std::vector<const cpu::KernelEntry*> timed;
  const auto choose = [&](const Trial& trial) {
    std::string names;
    for (const cpu::KernelEntry* entry : trial.called) {
      names += (names.empty() ? "" : "+") + name_of(*entry);
    }
    if (!names.empty()) chosen.emplace(names + "/" + trial.test.name, trial.test);
  };
  for (const KernelCase& workload : workloads()) {
    const Trial trial(kernels, workload);
    choose(trial);
    timed.insert(timed.end(), trial.called.begin(), trial.called.end());
  }
  std::map<const cpu::KernelEntry*, Trial> best;
  for (const KernelCase& test : kernels.all_cases()) {
    const Trial trial(kernels, test);
    for (const cpu::KernelEntry* entry : trial.called) {
      if (std::ranges::count(timed, entry) > 0) continue;
      Trial& known = best.try_emplace(entry, trial).first->second;
      if (trial.is_better_than(known)) known = trial;
    }
  }
  for (const auto& [entry, trial] : best) choose(trial);
  return chosen;
}

void time_case(benchmark::State& state, const cpu::KernelTarget* target, const KernelCase& test) {
  const KernelsUnderTest kernels(*target);
  Runner runner(kernels, test);
  while (state.KeepRunning()) runner.run();
  if (runner.multiply_adds() > 0) {
    state.counters["multiply_adds"] = {runner.multiply_adds(),
                                       benchmark::Counter::kIsIterationInvariantRate};
  }
}

void register_benchmarks() {
  for (const cpu::KernelTarget* target : runnable_targets()) {
    KernelsUnderTest kernels(*target);
    for (const auto& [name, test] : benchmarks_of(kernels)) {
      benchmark::RegisterBenchmark(message("{}/{}", target->name, name).c_str(), time_case, target,
                                   test)
          ->Unit(benchmark::kMicrosecond);
    }
  }
}

}  // namespace

// Emulated instruction sets are not worth timing.
std::span<const cpu::KernelTable* const> emulated_kernel_tables() {
  return {};
}

}  // namespace falconet::testing

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  falconet::testing::register_benchmarks();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
