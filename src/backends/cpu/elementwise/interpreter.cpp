// Cuts a block into chunks, and runs the passes over each.
#include "backends/cpu/elementwise/interpreter.h"

#include <algorithm>
#include <atomic>

#include "core/element.h"
#include "core/memory.h"

namespace falconet::cpu {
namespace {

// A chunk is long enough to hide the cost of calling each kernel, and short enough for all its
// intermediates to stay in the L1 cache.
constexpr Index longest_chunk = 1024;
constexpr Index intermediate_floats = 384 * max_instructions;
// Rows shorter than this would leave vectors mostly empty, so a chunk's rows are joined instead.
constexpr Index narrow_columns = 8;
// A chunk has this many rows where an operand is transposed, so that it fills micro-tiles.
constexpr Index transposed_rows = 8;

Index element_bytes(const BlockOperand& operand) {
  return static_cast<Index>(size_of(operand.dtype));
}

Matrix<std::byte> as_bytes(Matrix<float> floats) {
  return {reinterpret_cast<std::byte*>(floats.data), floats.stride * Index{sizeof(float)}};
}

Matrix<const std::byte> as_bytes(const ElementwiseArgument& floats) {
  return {reinterpret_cast<const std::byte*>(floats.data), floats.stride * Index{sizeof(float)}};
}

Matrix<float> as_floats(Matrix<std::byte> bytes) {
  return {reinterpret_cast<float*>(bytes.data), bytes.stride / Index{sizeof(float)}};
}

// For the types that are wider than a float.
void cast_rows(const TypedKernel& cast, DType to, const ConvertJob& job) {
  for (Index row = 0; row < job.block.rows; ++row) {
    const std::byte* source = job.input.data + row * job.input.stride;
    cast({Op::cast,
          to,
          {source, source, source},
          job.output.data + row * job.output.stride,
          job.block.columns});
  }
}

}  // namespace

// One call of `run`. An operand whose rows are not contiguous is gathered into a buffer first, and
// such an output is scattered from one.
class Interpreter::Execution {
 public:
  Execution(const Interpreter& plan, std::span<const BlockOperand> inputs,
            const BlockOperand& output, Block whole)
      : plan_(plan), inputs_(inputs), output_(output), whole_(whole) {
    if (holds_for_all([&](const BlockOperand& x) { return joins(x); })) {
      whole_ = {1, whole.rows * whole.columns};
    }
    is_flat_ = whole_.rows > 1 && whole_.columns < narrow_columns;
  }

  void run() {
    if (needs_no_buffers()) {
      non_temporal_ = plan_.non_temporal_;
      run_chunk(0, 0, whole_);
      if (non_temporal_) std::atomic_thread_fence(std::memory_order_seq_cst);
      return;
    }
    chunk_size_ = fitting_chunk_size();
    const Block size = chunk_shape();
    stride_ = is_flat_ ? size.columns : round_up(size.columns, max_lanes);
    for (Index row = 0; row < whole_.rows; row += size.rows) {
      const Index rows = std::min(size.rows, whole_.rows - row);
      for (Index column = 0; column < whole_.columns; column += size.columns) {
        run_chunk(row, column, {rows, std::min(size.columns, whole_.columns - column)});
      }
    }
  }

 private:
  template <typename Test>
  bool holds_for_all(Test test) const {
    return test(output_) && std::ranges::all_of(inputs_, test);
  }

  bool joins(const BlockOperand& operand) const {
    return operand.row_stride == whole_.columns * operand.column_stride;
  }

  // Whether kernels can use the operand where it lies.
  bool is_direct(const BlockOperand& operand) const {
    if (is_flat_) return operand.column_stride == 1 && joins(operand);
    return operand.column_stride == 1 || whole_.columns == 1;
  }

  bool needs_no_buffers() const {
    const auto writes = [](const Pass& pass) {
      return pass.kind != Pass::Kind::constant &&
             !(pass.kind == Pass::Kind::load && pass.dtype == DType::f32 && !pass.convert);
    };
    const std::span passes(plan_.passes_);
    return std::ranges::none_of(passes.first(passes.size() - 1), writes) &&
           passes.back().kind != Pass::Kind::store && passes.back().kind != Pass::Kind::narrow &&
           writes(passes.back()) &&
           holds_for_all([&](const BlockOperand& x) { return is_direct(x); });
  }

  // Each pass but the constants and the last has a buffer.
  Index fitting_chunk_size() const {
    const Index buffers =
        std::count_if(plan_.passes_.begin(), plan_.passes_.end() - 1,
                      [](const Pass& pass) { return pass.kind != Pass::Kind::constant; });
    const Index vectors = intermediate_floats / max_lanes / std::max<Index>(buffers, 1);
    return std::min(longest_chunk, vectors * max_lanes);
  }

  Block chunk_shape() const {
    if (is_flat_) return {chunk_size_ / whole_.columns / max_lanes * max_lanes, whole_.columns};
    const bool transposes = !holds_for_all([](const BlockOperand& x) {
      return std::abs(x.row_stride) != 1 || std::abs(x.column_stride) <= 1;
    });
    const Index least_rows = transposes ? std::min(whole_.rows, transposed_rows) : 1;
    const Index columns =
        std::min(whole_.columns, chunk_size_ / least_rows / max_lanes * max_lanes);
    return {chunk_size_ / round_up(columns, max_lanes), columns};
  }

  std::byte* address_in(const BlockOperand& operand) const {
    return operand.data +
           (row_ * operand.row_stride + column_ * operand.column_stride) * element_bytes(operand);
  }

  // The chunk's part of an operand, with contiguous rows.
  Matrix<std::byte> gather(const BlockOperand& operand, std::byte* buffer) const {
    const Index size = element_bytes(operand);
    if (is_direct(operand)) return {address_in(operand), operand.row_stride * size};
    plan_.copy_({.source = address_in(operand),
                 .target = buffer,
                 .size = size,
                 .rows = {part_.rows, operand.row_stride * size, stride_ * size},
                 .columns = {part_.columns, operand.column_stride * size, size}});
    return {buffer, stride_ * size};
  }

  void scatter(const std::byte* buffer) const {
    const Index size = element_bytes(output_);
    plan_.copy_({.source = buffer,
                 .target = address_in(output_),
                 .size = size,
                 .rows = {part_.rows, stride_ * size, output_.row_stride * size},
                 .columns = {part_.columns, size, output_.column_stride * size}});
  }

  void run_chunk(Index row, Index column, Block part) {
    row_ = row;
    column_ = column;
    part_ = part;
    block_ = is_flat_ ? Block{1, part.rows * part.columns} : part;
    const std::size_t last = plan_.passes_.size() - 1;
    float* free = intermediates_;
    for (std::size_t number = 0; number < last; ++number) {
      const Pass& pass = plan_.passes_[number];
      if (pass.kind == Pass::Kind::constant) {
        values_[number] = {&plan_.constants_[number * max_lanes], 0, true};
        continue;
      }
      const Matrix<std::byte> buffer = as_bytes(Matrix<float>{free, stride_});
      free += chunk_size_;
      if (pass.kind == Pass::Kind::load && refer_to(pass, buffer, values_[number])) continue;
      const Matrix<float> result = as_floats(run_pass(pass, buffer));
      values_[number] = {result.data, result.stride, false};
    }
    write_result(plan_.passes_[last]);
    is_first_ = false;
  }

  // Points `value` at the operand without a full pass, where it can. An operand with one value for
  // each row, such as a channel's scale in a planar image, needs to fill only a vector.
  bool refer_to(const Pass& load, Matrix<std::byte> buffer, ElementwiseArgument& value) const {
    const BlockOperand& operand = inputs_[load.arguments[0]];
    if (is_loaded(operand)) return true;
    if (load.dtype != DType::f32 || load.convert) return false;
    const auto* first = reinterpret_cast<const float*>(address_in(operand));
    if (is_direct(operand)) {
      value = {first, operand.row_stride, false};
      return true;
    }
    if (operand.column_stride != 0 || is_flat_) return false;
    float* vectors = as_floats(buffer).data;
    for (Index row = 0; row < part_.rows; ++row) {
      std::fill_n(vectors + row * max_lanes, max_lanes, first[row * operand.row_stride]);
    }
    value = {vectors, max_lanes, true};
    return true;
  }

  // Whether the first chunk's values serve for this one too.
  bool is_loaded(const BlockOperand& operand) const {
    return !is_first_ && operand.row_stride == 0 &&
           (operand.column_stride == 0 || part_.columns == whole_.columns);
  }

  void write_result(const Pass& pass) {
    const Index size = element_bytes(output_);
    const bool is_buffered = !is_direct(output_);
    const Matrix<std::byte> target =
        is_buffered ? Matrix<std::byte>{buffers_[2], stride_ * size}
                    : Matrix<std::byte>{address_in(output_), output_.row_stride * size};
    const Matrix<std::byte> result = run_pass(pass, target);
    if (result.data != target.data) {  // The result is an operand as it lies.
      plan_.copy_floats_({{result.data, result.stride}, target, block_});
    }
    if (is_buffered) scatter(target.data);
  }

  // Gives where the result is, which is `target` unless it is a float operand.
  Matrix<std::byte> run_pass(const Pass& pass, Matrix<std::byte> target) {
    const auto [a, b, c] = pass.arguments;
    switch (pass.kind) {
      case Pass::Kind::load: return load(pass, target);
      case Pass::Kind::vector: pass.elementwise(elementwise_job(pass, target)); break;
      case Pass::Kind::narrow: narrow(pass, broadcast(values_[a]), target); break;
      case Pass::Kind::store:
        store(pass, {broadcast(values_[a]), target, block_, pass.rescale});
        break;
      default: combine(inputs_[a], inputs_[b], target);
    }
    return target;
  }

  ElementwiseJob elementwise_job(const Pass& pass, Matrix<std::byte> target) const {
    const auto [a, b, c] = pass.arguments;
    ElementwiseJob job{{values_[a], values_[b], values_[c]}, as_floats(target), block_};
    // An operand with a value for each row keeps the rows apart only in the passes that read it.
    const auto has_no_gaps = [&](const ElementwiseArgument& argument) {
      return argument.stride == (argument.is_broadcast ? 0 : block_.columns);
    };
    if (block_.rows > 1 && job.output.stride == block_.columns &&
        std::ranges::all_of(std::span(job.arguments).first(argument_count(pass.op)), has_no_gaps)) {
      job.block = {1, block_.rows * block_.columns};
    }
    return job;
  }

  Matrix<std::byte> load(const Pass& pass, Matrix<std::byte> target) {
    const BlockOperand& operand = inputs_[pass.arguments[0]];
    const bool is_plain = pass.dtype == DType::f32 && !pass.convert;
    const bool is_last = &pass == &plan_.passes_.back();
    const Matrix<std::byte> source =
        gather(operand, is_plain && !is_last ? target.data : buffers_[0]);
    if (is_plain) return source;
    const ConvertJob job{{source.data, source.stride}, target, block_, pass.rescale, non_temporal_};
    pass.convert ? pass.convert(job) : cast_rows(pass.cast, DType::f32, job);
    return target;
  }

  static void store(const Pass& pass, ConvertJob job) {
    const auto [rows, columns] = job.block;
    if (job.input.stride == columns * Index{sizeof(float)} &&
        job.output.stride == columns * static_cast<Index>(size_of(pass.dtype))) {
      job.block = {1, rows * columns};
    }
    pass.convert ? pass.convert(job) : cast_rows(pass.cast, pass.dtype, job);
  }

  // Expands a broadcast value to full rows, since only the elementwise kernels read it as it is.
  Matrix<const std::byte> broadcast(const ElementwiseArgument& value) {
    if (!value.is_broadcast) return as_bytes(value);
    auto* rows = reinterpret_cast<float*>(buffers_[1]);
    if (value.stride == 0) {
      std::fill_n(rows, block_.columns, *value.data);
      return {buffers_[1], 0};
    }
    for (Index row = 0; row < block_.rows; ++row) {
      std::fill_n(rows + row * stride_, block_.columns, value.data[row * value.stride]);
    }
    return as_bytes(ElementwiseArgument{rows, stride_, false});
  }

  void narrow(const Pass& pass, Matrix<const std::byte> source, Matrix<std::byte> target) {
    const Index stride = stride_ * Index{sizeof(Float16)};
    pass.convert({source, {buffers_[0], stride}, block_});
    pass.widen({{buffers_[0], stride}, target, block_});
  }

  void combine(const BlockOperand& a, const BlockOperand& b, Matrix<std::byte> target) {
    const Matrix<std::byte> first = gather(a, buffers_[0]);
    const Matrix<std::byte> second = gather(b, buffers_[1]);
    CombineJob job = plan_.combination_;
    job.inputs = {{{first.data, first.stride}, {second.data, second.stride}}};
    job.output = target;
    job.block = block_;
    job.non_temporal = non_temporal_;
    plan_.combine_(job);
  }

  const Interpreter& plan_;
  std::span<const BlockOperand> inputs_;
  const BlockOperand& output_;
  Block whole_;
  bool is_flat_ = false;  // Whether kernels see a chunk's rows as one.
  bool non_temporal_ = false;
  Index chunk_size_ = 0;
  Index stride_ = 0;  // Between rows in the buffers, in elements.

  Index row_ = 0;  // The chunk's position and size,
  Index column_ = 0;
  Block part_;
  Block block_;  // and its size as the kernels see it.
  bool is_first_ = true;

  ElementwiseArgument values_[max_passes];
  alignas(memory_alignment) float intermediates_[intermediate_floats];
  alignas(memory_alignment) std::byte buffers_[3][longest_chunk * sizeof(double)];
};

void Interpreter::run(std::span<const BlockOperand> inputs, BlockOperand output,
                      Block block) const {
  Execution(*this, inputs, output, block).run();
}

}  // namespace falconet::cpu
