// Runs a chain of convolutions and pools a band of lines at a time, when the tensors between them
// would not fit the cache.
//
// The chain becomes many short ones over slices. The memory planner then gives their intermediates
// the same few buffers, which stay in cache. Nothing is computed twice: the lines that two bands
// both read are copied from one to the next.
//
// With several threads, each takes a strip of the image through the chain as a strand, so that they
// neither wait for each other nor share memory. The lines between two strips are computed by both.
#include <algorithm>
#include <numeric>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace falconet {
namespace {

// As shares of the cache: from what size a tensor is cut, and how large its bands are.
constexpr double least_tensor_share = 0.6;
constexpr double band_share = 0.45;
// A larger cache gains nothing from larger bands, and on a server another thread often shares it.
constexpr std::size_t most_cache_bytes = 640 << 10;

// A chain ends where its strips would do this much more than an even share of its work.
constexpr double most_strip_waste = 0.2;

// Emitting a band recurses through its chain, so this bounds the stack.
constexpr int longest_chain = 64;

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

// Emits the bands of one sample, or of a strip of it.
class BandEmitter {
 public:
  BandEmitter(Rewriter& rewriter, std::span<const Step> chain, Index sample, int strand)
      : rewriter_(rewriter),
        b_(rewriter.builder()),
        chain_(chain),
        sample_(sample),
        strand_(strand),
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
    step.strand = strand_;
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
    for (std::size_t i = gemm_input_count; i < step.inputs.size(); ++i) {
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
  int strand_;
  std::vector<std::vector<Piece>> pieces_;  // For each step, the lines that may still be read.
};

// How the threads divide a chain.
struct Division {
  explicit Division(const PassContext& context)
      : strips(context.threads_are_alike ? context.threads : 1),
        cache(static_cast<double>(std::min(context.backend.cache_bytes(), most_cache_bytes)) *
              context.threads / strips) {}

  int strips;    // With one, the threads share each step.
  double cache;  // Of those that work on a strip.
};

// How many lines of the result make a band. Zero if even one needs more than the cache holds.
Index lines_per_band(const Program& program, std::span<const Step> chain, double cache) {
  double bytes_per_line = 0;  // In the largest intermediate, for each line of the result.
  double lines = 1;
  for (std::size_t number = chain.size() - 1; number > 0; --number) {
    const Step& step = chain[number];
    lines *= static_cast<double>(vertical_window(step).stride);
    bytes_per_line = std::max(bytes_per_line, lines * line_bytes(program.type(step.inputs[0])));
  }
  if (bytes_per_line > cache) return 0;
  return std::max<Index>(static_cast<Index>(cache * band_share / bytes_per_line), 1);
}

std::optional<Value> emit_in_bands(Rewriter& rewriter, std::span<const Step> chain,
                                   const Division& division) {
  const Index band_lines = lines_per_band(rewriter.program(), chain, division.cache);
  if (band_lines == 0) return std::nullopt;
  Builder& b = rewriter.builder();
  const Shape shape = rewriter.program().shape(chain.back().outputs[0]);
  const Index height = shape[line_axis];

  // Lines are counted through all samples, so a large batch has few strips that end inside one.
  std::vector<std::vector<Value>> parts(static_cast<std::size_t>(shape[0]));
  for (int strip = 0; strip < division.strips; ++strip) {
    const int strand = division.strips > 1 ? strip + 1 : 0;
    b.set_strand(strand);
    for (Range left = even_part(shape[0] * height, division.strips, strip); left.size() > 0;) {
      const Index sample = left.begin / height;
      const Index first = left.begin % height;
      const Index count = std::min(left.size(), height - first);
      const Index bands = divide_up(count, band_lines);
      BandEmitter emitter(rewriter, chain, sample, strand);
      for (Index band = 0; band < bands; ++band) {
        const Range lines = even_part(count, bands, band);
        parts[static_cast<std::size_t>(sample)].push_back(
            emitter.output_lines(chain.size() - 1, {first + lines.begin, first + lines.end}));
      }
      left.begin += count;
    }
  }
  b.set_strand(0);
  std::vector<Value> samples;
  samples.reserve(parts.size());
  for (const std::vector<Value>& sample : parts) samples.push_back(b.concat(sample, line_axis));
  return b.concat(samples, 0);
}

// The work of the end of a chain, as far back as some step, and what strips add to it.
class StripCost {
 public:
  // Adds the step before those that it has.
  StripCost with(const Program& program, const Step& step, int strips) const {
    const Shape& shape = program.shape(step.outputs[0]);
    const Index lines = shape[0] * shape[line_axis];
    const Index cuts = strips - std::gcd(shape[0], Index{strips});  // Those inside a sample.
    const WindowAxis& window = vertical_window(step);
    // Starting and storing a result takes about as long as so many multiply-adds.
    constexpr Index overhead = 8;
    const Index depth = step.as<Conv>() != nullptr ? program.type(step.inputs[1]).count() / shape[1]
                                                   : window.taps * window.taps;
    const auto line_work =
        static_cast<double>(shape[1] * shape[3]) * static_cast<double>(depth + overhead);

    StripCost longer = *this;
    if (++longer.steps_ == 1) {
      longer.unevenness_ =
          static_cast<double>(round_up(lines, strips)) / static_cast<double>(lines);
    }
    longer.work_ += line_work * static_cast<double>(lines);
    longer.repeated_ += line_work * static_cast<double>(cuts * overlap_);
    longer.overlap_ = std::clamp<Index>((overlap_ - 1) * window.stride + window.span(), 0,
                                        program.shape(step.inputs[0])[line_axis]);
    return longer;
  }

  bool is_acceptable() const {
    const double waste = unevenness_ * (1 + repeated_ / work_) - 1;
    return waste <= most_strip_waste && steps_ <= longest_chain;
  }

 private:
  int steps_ = 0;
  double work_ = 0;
  double repeated_ = 0;
  double unevenness_ = 1;  // The longest strip over the average one.
  Index overlap_ = 0;      // The lines of the first step's input that two strips both read.
};

// The values that pass from one step of a chain to the next.
std::vector<bool> find_links(const Program& program, const Backend& backend,
                             const Division& division) {
  const auto reads_large_input = [&](const Step& step) {
    if (!step.as<Conv>() && !step.as<Pool>()) return false;
    const TensorType& type = program.type(step.inputs[0]);
    return line_bytes(type) * static_cast<double>(type.shape[line_axis]) >
           division.cache * least_tensor_share;
  };
  if (std::none_of(program.steps.begin(), program.steps.end(), reads_large_input)) return {};

  const Dataflow flow(program);
  std::vector<bool> links(program.values.size());
  std::vector<StripCost> costs(program.steps.size());  // Of the steps after each in its chain.
  for (std::size_t number = program.steps.size(); number-- > 0;) {
    const Step& step = program.steps[number];
    if (!reads_large_input(step) || !can_cut(program, step, backend)) continue;
    const ValueId input = step.inputs[0];
    const std::size_t producer = flow.producer(input);
    if (!flow.has_one_reader(input) || producer == Dataflow::nobody ||
        !can_cut(program, program.steps[producer], backend)) {
      continue;
    }
    const StripCost cost = costs[number].with(program, step, division.strips);
    if (!cost.with(program, program.steps[producer], division.strips).is_acceptable()) continue;
    links[input] = true;
    costs[producer] = cost;
  }
  return links;
}

}  // namespace

void run_by_bands(Program& program, const PassContext& context) {
  const Division division(context);
  const std::vector<bool> links = find_links(program, context.backend, division);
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
    return emit_in_bands(rewriter, chain, division);
  };
  Rewriter::apply(program, context.build, cut_chain);
}

}  // namespace falconet
