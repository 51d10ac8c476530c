// Depth-first tiling: runs a chain of convolutions and pools a few rows at a time, when the tensors
// between them would not fit the cache.
//
// The chain becomes many short ones over slices. The memory planner then gives their intermediates
// the same few buffers, which stay in the cache. Nothing is computed twice: the halo of rows that
// two tiles both read is copied from one to the next.
//
// With several threads, each takes its own partition of the image through the chain, so that they
// neither wait for each other nor share memory. The halo between two partitions is computed by
// both.
#include <algorithm>
#include <numeric>

#include "passes/rewriter.h"

namespace falconet {
namespace {

// As shares of the cache: from what size a tensor is cut, and how large its tiles are.
constexpr double least_tensor_share = 0.6;
constexpr double tile_share = 0.45;
// A larger cache gains nothing from larger tiles, and on a server another thread often shares it.
constexpr std::size_t most_cache_bytes = 640 << 10;

// A chain ends where its partitions would do this much more than an even share of its work.
constexpr double most_partition_waste = 0.2;

// Emitting a tile recurses through its chain, so this bounds the stack.
constexpr int longest_chain = 64;

constexpr Index row_axis = 2;

// Of a Conv or a Pool, const or not.
auto& vertical_window(auto& step) {
  auto* conv = std::get_if<Conv>(&step.primitive);
  return conv != nullptr ? conv->window[0] : std::get<Pool>(step.primitive).window[0];
}

bool can_tile(const Program& program, const Step& step, const Backend& backend) {
  const bool slides = step.as<Pool>() || (step.as<Conv>() && !step.as<Conv>()->transposed);
  if (!slides || !backend.traits(program, step).tiles_well) return false;
  // Every tile must read some of the image.
  const WindowAxis& window = vertical_window(step);
  const Index last_start =
      (program.shape(step.outputs[0])[row_axis] - 1) * window.stride - window.pad_before;
  return window.pad_before >= 0 && window.pad_before < window.span() &&
         last_start < program.shape(step.inputs[0])[row_axis];
}

double row_bytes(const TensorType& type) {
  return static_cast<double>(type.shape[1] * type.shape[3]) *
         static_cast<double>(size_of(type.dtype));
}

// Emits the tiles of one sample, or of a partition of it.
class TileEmitter {
 public:
  TileEmitter(Rewriter& rewriter, std::span<const Step> chain, Index sample, int partition)
      : rewriter_(rewriter),
        b_(rewriter.builder()),
        chain_(chain),
        sample_(sample),
        partition_(partition),
        pieces_(chain.size()) {}

  // Some rows of the output of step `number`. Later calls ask for later rows.
  Value output_rows(std::size_t number, Range rows) {
    std::vector<Piece>& pieces = pieces_[number];
    const Index done = pieces.empty() ? 0 : pieces.back().rows.end;
    std::erase_if(pieces, [&](const Piece& piece) { return piece.rows.end <= rows.begin; });
    if (done < rows.end) {
      const Range missing = {std::max(done, rows.begin), rows.end};
      pieces.push_back({missing, compute(number, missing)});
    }
    std::vector<Value> parts;
    for (const auto& [held, value] : pieces) {
      const Index first = std::max(held.begin, rows.begin);
      parts.push_back(b_.slice(value, row_axis, first - held.begin, held.end - first));
    }
    return b_.concat(parts, row_axis);
  }

 private:
  struct Piece {
    Range rows;
    Value value;
  };

  Value compute(std::size_t number, Range rows) {
    Step step = chain_[number];
    step.partition = partition_;
    WindowAxis& window = vertical_window(step);
    const Index height = b_.value(step.inputs[0]).shape[row_axis];
    const Index first = rows.begin * window.stride - window.pad_before;
    const Range read = {
        std::max<Index>(first, 0),
        std::min(first + (rows.size() - 1) * window.stride + window.span(), height)};
    window.pad_before = read.begin - first;
    if (read.end < height) window.pad_after = 0;

    step.inputs[0] =
        (number > 0 ? output_rows(number - 1, read) : rows_of(step.inputs[0], read)).id;
    for (std::size_t i = gemm_input_count; i < step.inputs.size(); ++i) {
      step.inputs[i] = rows_of(step.inputs[i], rows).id;
    }
    const Shape shape = with(b_.value(step.outputs[0]).shape, 0, 1);
    return rewriter_.emit_part(std::move(step), with(shape, row_axis, rows.size()));
  }

  // Of a value from outside the chain. A constant that repeats stays compact.
  Value rows_of(ValueId id, Range rows) {
    const ConstantPtr constant = rewriter_.program().constant(id);
    Value part = constant ? b_.constant(without_repeats(constant)) : b_.value(id);
    if (part.shape[0] > 1) part = b_.slice(part, 0, sample_, 1);
    if (part.shape[row_axis] > 1) part = b_.slice(part, row_axis, rows.begin, rows.size());
    return b_.broadcast(part, with(with(b_.value(id).shape, 0, 1), row_axis, rows.size()));
  }

  Rewriter& rewriter_;
  Builder& b_;
  std::span<const Step> chain_;
  Index sample_;
  int partition_;
  std::vector<std::vector<Piece>> pieces_;  // For each step, the rows that may still be read.
};

// How the threads divide a chain.
struct Division {
  explicit Division(const PassContext& context)
      : partitions(context.threads_are_alike ? context.threads : 1),
        cache(
            static_cast<double>(std::min(context.backend.traits().cache_bytes, most_cache_bytes)) *
            context.threads / partitions) {}

  int partitions;  // With one, the threads share each step.
  double cache;    // Of those that work on a partition.
};

// How many rows of the result make a tile. Zero if even one needs more than the cache holds.
Index rows_per_tile(const Program& program, std::span<const Step> chain, double cache) {
  double bytes_per_row = 0;  // In the largest intermediate, for each row of the result.
  double rows = 1;
  for (std::size_t number = chain.size() - 1; number > 0; --number) {
    const Step& step = chain[number];
    rows *= static_cast<double>(vertical_window(step).stride);
    bytes_per_row = std::max(bytes_per_row, rows * row_bytes(program.type(step.inputs[0])));
  }
  if (bytes_per_row > cache) return 0;
  return std::max<Index>(static_cast<Index>(cache * tile_share / bytes_per_row), 1);
}

std::optional<Value> emit_in_tiles(Rewriter& rewriter, std::span<const Step> chain,
                                   const Division& division) {
  const Index tile_rows = rows_per_tile(rewriter.program(), chain, division.cache);
  if (tile_rows == 0) return std::nullopt;
  Builder& b = rewriter.builder();
  const Shape shape = rewriter.program().shape(chain.back().outputs[0]);
  const Index height = shape[row_axis];

  // Rows are counted through all samples, so a large batch has few partitions that end inside one.
  std::vector<std::vector<Value>> parts(static_cast<std::size_t>(shape[0]));
  for (int thread = 0; thread < division.partitions; ++thread) {
    const int partition = division.partitions > 1 ? thread + 1 : 0;
    b.set_partition(partition);
    for (Range left = even_part(shape[0] * height, division.partitions, thread); left.size() > 0;) {
      const Index sample = left.begin / height;
      const Index first = left.begin % height;
      const Index count = std::min(left.size(), height - first);
      const Index tiles = divide_up(count, tile_rows);
      TileEmitter emitter(rewriter, chain, sample, partition);
      for (Index tile = 0; tile < tiles; ++tile) {
        const Range rows = even_part(count, tiles, tile);
        parts[static_cast<std::size_t>(sample)].push_back(
            emitter.output_rows(chain.size() - 1, {first + rows.begin, first + rows.end}));
      }
      left.begin += count;
    }
  }
  b.set_partition(0);
  std::vector<Value> samples;
  samples.reserve(parts.size());
  for (const std::vector<Value>& sample : parts) samples.push_back(b.concat(sample, row_axis));
  return b.concat(samples, 0);
}

// The work of the end of a chain, as far back as some step, and what partitions add to it.
class PartitionCost {
 public:
  // Adds the step before those that it has.
  PartitionCost with(const Program& program, const Step& step, int partitions) const {
    const Shape& shape = program.shape(step.outputs[0]);
    const Index rows = shape[0] * shape[row_axis];
    const Index cuts =
        partitions - std::gcd(shape[0], Index{partitions});  // Those inside a sample.
    const WindowAxis& window = vertical_window(step);
    // Starting and storing a result takes about as long as so many multiply-adds.
    constexpr Index overhead = 8;
    const Index depth = step.as<Conv>() != nullptr ? program.type(step.inputs[1]).count() / shape[1]
                                                   : window.taps * window.taps;
    const auto row_work =
        static_cast<double>(shape[1] * shape[3]) * static_cast<double>(depth + overhead);

    PartitionCost longer = *this;
    if (++longer.steps_ == 1) {
      longer.unevenness_ =
          static_cast<double>(round_up(rows, partitions)) / static_cast<double>(rows);
    }
    longer.work_ += row_work * static_cast<double>(rows);
    longer.repeated_ += row_work * static_cast<double>(cuts * halo_);
    longer.halo_ = std::clamp<Index>((halo_ - 1) * window.stride + window.span(), 0,
                                     program.shape(step.inputs[0])[row_axis]);
    return longer;
  }

  bool is_acceptable() const {
    const double waste = unevenness_ * (1 + repeated_ / work_) - 1;
    return waste <= most_partition_waste && steps_ <= longest_chain;
  }

 private:
  int steps_ = 0;
  double work_ = 0;
  double repeated_ = 0;
  double unevenness_ = 1;  // The longest partition over the average one.
  Index halo_ = 0;         // The rows of the first step's input that two partitions both read.
};

// The values that pass from one step of a chain to the next.
std::vector<bool> find_links(const Program& program, const Backend& backend,
                             const Division& division) {
  const auto reads_large_input = [&](const Step& step) {
    if (!step.as<Conv>() && !step.as<Pool>()) return false;
    const TensorType& type = program.type(step.inputs[0]);
    return row_bytes(type) * static_cast<double>(type.shape[row_axis]) >
           division.cache * least_tensor_share;
  };
  if (std::none_of(program.steps.begin(), program.steps.end(), reads_large_input)) return {};

  const Dataflow flow(program);
  std::vector<bool> links(program.values.size());
  std::vector<PartitionCost> costs(program.steps.size());  // Of the steps after each in its chain.
  for (std::size_t number = program.steps.size(); number-- > 0;) {
    const Step& step = program.steps[number];
    if (!reads_large_input(step) || !can_tile(program, step, backend)) continue;
    const ValueId input = step.inputs[0];
    const std::size_t producer = flow.producer(input);
    if (!flow.has_one_reader(input) || producer == Dataflow::nobody ||
        !can_tile(program, program.steps[producer], backend)) {
      continue;
    }
    const PartitionCost cost = costs[number].with(program, step, division.partitions);
    if (!cost.with(program, program.steps[producer], division.partitions).is_acceptable()) continue;
    links[input] = true;
    costs[producer] = cost;
  }
  return links;
}

}  // namespace

void tile_convolutions(Program& program, const PassContext& context) {
  const Division division(context);
  if (division.cache == 0) return;
  const std::vector<bool> links = find_links(program, context.backend, division);
  if (std::find(links.begin(), links.end(), true) == links.end()) return;
  const auto reads_link = [&](const Step& step) {
    return (step.as<Conv>() || step.as<Pool>()) && step.inputs[0] < links.size() &&
           links[step.inputs[0]];
  };
  const auto tile_chain = [&](Rewriter& rewriter, const Step& last) -> std::optional<Value> {
    if (!reads_link(last) || links[last.outputs[0]]) return std::nullopt;
    std::vector chain = {last};
    while (reads_link(chain.back())) chain.push_back(*rewriter.producer(chain.back().inputs[0]));
    std::reverse(chain.begin(), chain.end());
    return emit_in_tiles(rewriter, chain, division);
  };
  Rewriter::run(program, context, {kinds<Conv, Pool>, tile_chain});
}

}  // namespace falconet
