// Runs a chain of convolutions and pools a band of lines at a time, when the tensors between them
// would not fit the cache.
//
// The chain becomes many short ones over slices. The memory planner then gives their intermediates
// the same few buffers, which stay in cache. Nothing is computed twice: the lines that two bands
// both read are copied from one to the next.
#include <algorithm>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace falconet {
namespace {

// As shares of the threads' caches: from what size a tensor is cut, and how large its bands are.
constexpr double least_tensor_share = 0.6;
constexpr double band_share = 0.3;

constexpr Index line_axis = 2;

// Of a Conv or a Pool, const or not.
auto& vertical_window(auto& step) {
  auto* conv = std::get_if<Conv>(&step.primitive);
  return conv != nullptr ? conv->window[0] : std::get<Pool>(step.primitive).window[0];
}

bool can_cut(const Program& program, const Step& step, const Backend& backend) {
  const bool slides = step.as<Pool>() || (step.as<Conv>() && !step.as<Conv>()->transposed);
  if (!slides || !backend.runs_well_in_bands(program, step)) return false;
  // Every band must read some of the image.
  const WindowAxis& window = vertical_window(step);
  const Index last_start =
      (program.shape(step.outputs[0])[line_axis] - 1) * window.stride - window.pad_before;
  return window.pad_before >= 0 && window.pad_before < window.span() &&
         last_start < program.shape(step.inputs[0])[line_axis];
}

double line_bytes(const TensorType& type) {
  return static_cast<double>(type.shape[1] * type.shape[3]) *
         static_cast<double>(size_of(type.dtype));
}

// Emits the bands of one sample.
class BandEmitter {
 public:
  BandEmitter(Rewriter& rewriter, std::span<const Step> chain, Index sample)
      : rewriter_(rewriter),
        b_(rewriter.builder()),
        chain_(chain),
        sample_(sample),
        pieces_(chain.size()) {}

  // Some lines of the output of step `number`. Later calls ask for later lines.
  Value output_lines(std::size_t number, Range lines) {
    std::vector<Piece>& pieces = pieces_[number];
    const Index done = pieces.empty() ? 0 : pieces.back().lines.end;
    std::erase_if(pieces, [&](const Piece& piece) { return piece.lines.end <= lines.begin; });
    if (done < lines.end) {
      const Range missing = {std::max(done, lines.begin), lines.end};
      pieces.push_back({missing, compute(number, missing)});
    }
    std::vector<Value> parts;
    for (const auto& [held, value] : pieces) {
      const Index first = std::max(held.begin, lines.begin);
      parts.push_back(b_.slice(value, line_axis, first - held.begin, held.end - first));
    }
    return b_.concat(parts, line_axis);
  }

 private:
  struct Piece {
    Range lines;
    Value value;
  };

  Value compute(std::size_t number, Range lines) {
    Step step = chain_[number];
    WindowAxis& window = vertical_window(step);
    const Index height = b_.value(step.inputs[0]).shape[line_axis];
    const Index first = lines.begin * window.stride - window.pad_before;
    const Range read = {
        std::max<Index>(first, 0),
        std::min(first + (lines.size() - 1) * window.stride + window.span(), height)};
    window.pad_before = read.begin - first;
    if (read.end < height) window.pad_after = 0;

    step.inputs[0] =
        (number > 0 ? output_lines(number - 1, read) : lines_of(step.inputs[0], read)).id;
    for (std::size_t i = product_input_count; i < step.inputs.size(); ++i) {
      step.inputs[i] = lines_of(step.inputs[i], lines).id;
    }
    const Shape shape = with(b_.value(step.outputs[0]).shape, 0, 1);
    return rewriter_.emit_part(std::move(step), with(shape, line_axis, lines.size()));
  }

  // Of a value from outside the chain. A constant that repeats stays compact.
  Value lines_of(ValueId id, Range lines) {
    const ConstantPtr constant = rewriter_.program().constant(id);
    Value part = constant ? b_.constant(without_repeats(constant)) : b_.value(id);
    if (part.shape[0] > 1) part = b_.slice(part, 0, sample_, 1);
    if (part.shape[line_axis] > 1) part = b_.slice(part, line_axis, lines.begin, lines.size());
    return b_.broadcast(part, with(with(b_.value(id).shape, 0, 1), line_axis, lines.size()));
  }

  Rewriter& rewriter_;
  Builder& b_;
  std::span<const Step> chain_;
  Index sample_;
  std::vector<std::vector<Piece>> pieces_;  // For each step, the lines that may still be read.
};

// Gives nothing if even one line of the result needs more than the cache holds.
std::optional<Value> emit_in_bands(Rewriter& rewriter, std::span<const Step> chain, double cache) {
  double bytes_per_line = 0;  // In the largest intermediate, for each line of the result.
  double lines = 1;
  for (std::size_t number = chain.size() - 1; number > 0; --number) {
    const Step& step = chain[number];
    lines *= static_cast<double>(vertical_window(step).stride);
    bytes_per_line =
        std::max(bytes_per_line, lines * line_bytes(rewriter.program().type(step.inputs[0])));
  }
  if (bytes_per_line > cache) return std::nullopt;
  const Shape shape = rewriter.program().shape(chain.back().outputs[0]);
  const Index height = shape[line_axis];
  const Index bands = divide_up(
      height, std::max<Index>(static_cast<Index>(cache * band_share / bytes_per_line), 1));

  std::vector<Value> samples;
  for (Index sample = 0; sample < shape[0]; ++sample) {
    BandEmitter emitter(rewriter, chain, sample);
    std::vector<Value> parts;
    parts.reserve(static_cast<std::size_t>(bands));
    for (Index band = 0; band < bands; ++band) {
      parts.push_back(emitter.output_lines(chain.size() - 1, even_part(height, bands, band)));
    }
    samples.push_back(rewriter.builder().concat(parts, line_axis));
  }
  return rewriter.builder().concat(samples, 0);
}

// The values that pass from one step of a chain to the next.
std::vector<bool> find_links(const Program& program, const Backend& backend, double cache) {
  const Dataflow flow(program);
  std::vector<bool> links(program.values.size());
  for (const Step& step : program.steps) {
    if (!can_cut(program, step, backend)) continue;
    const ValueId input = step.inputs[0];
    const TensorType& type = program.type(input);
    links[input] = flow.has_one_reader(input) && flow.producer(input) != Dataflow::nobody &&
                   line_bytes(type) * static_cast<double>(type.shape[line_axis]) >
                       cache * least_tensor_share &&
                   can_cut(program, program.steps[flow.producer(input)], backend);
  }
  return links;
}

}  // namespace

void run_by_bands(Program& program, const PassContext& context) {
  const double cache = static_cast<double>(context.backend.cache_bytes()) * context.threads;
  const std::vector<bool> links = find_links(program, context.backend, cache);
  if (std::find(links.begin(), links.end(), true) == links.end()) return;
  const auto reads_link = [&](const Step& step) {
    return (step.as<Conv>() || step.as<Pool>()) && step.inputs[0] < links.size() &&
           links[step.inputs[0]];
  };
  const auto cut_chain = [&](Rewriter& rewriter, const Step& last) -> std::optional<Value> {
    if (!reads_link(last) || links[last.outputs[0]]) return std::nullopt;
    std::vector chain = {last};
    while (reads_link(chain.back())) chain.push_back(*rewriter.producer(chain.back().inputs[0]));
    std::reverse(chain.begin(), chain.end());
    return emit_in_bands(rewriter, chain, cache);
  };
  Rewriter::apply(program, context.build, cut_chain);
}

}  // namespace falconet
