// The GEMM kernel, for matmuls and, as an implicit GEMM, convolutions. A thread keeps a register
// tile of sums and leaves reuse to the caches. Where a layer is too small to fill the device,
// several threads share each sum (split-K).
#include "backends/gpu/kernels/epilogue.h"
#include "backends/gpu/kernels/gemm_operands.h"
#include "backends/gpu/kernels/primitives.h"

namespace falconet::gpu {
namespace {

std::vector<WorkgroupTile> tiles_for(const GemmOperands& operands, const StepContext& context) {
  return rank_gemm_tiles(operands.size(), context.traits, context.has_static_shapes,
                         operands.lanes == Lanes::four);
}

Access::Role input_role(const GemmOperands& operands) {
  return operands.multiplies_in_half ? Access::Role::read_as_half : Access::Role::read;
}

Coordinates joined(Coordinates front, const Coordinates& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

class GemmWriter {
 public:
  GemmWriter(const GemmOperands& operands, const WorkgroupTile& tile, const StepContext& context)
      : operands_(operands),
        size_(operands.size()),
        tile_(tile),
        registers_(tile.registers),
        writer_(context.traits, registers_.threads),
        input_(writer_, operands.input, operands.lanes, input_role(operands)),
        weights_(writer_, operands.weights, operands.lanes, input_role(operands)),
        epilogue_(writer_, *epilogue_of(context.step.primitive), operands.epilogue, operands.output,
                  operands.lanes),
        row_extents_(writer_.extents(operands.rows())) {}

  Launch write() {
    find_tile();
    find_first_addresses();
    writer_.line("float4 sums[{}];", sum_count());
    writer_.unrolled("i", sum_count(), [&] { writer_.line("sums[i] = CAST(float4, 0.0f);"); });
    const Index steps_per_tap = divide_up(size_.depth, registers_.depth);
    writer_.loop("k_step", "k_split", writer_.size(size_.taps * steps_per_tap), "k_splits", [&] {
      find_step_addresses(steps_per_tap);
      multiply_step();
    });
    registers_.can_split_k ? reduce_and_write() : write_sums();
    return writer_.finish(message("gemm {}x{}x{} by {}x{}x{}", registers_.rows, registers_.columns,
                                  registers_.depth, tile_.row_threads, tile_.column_threads,
                                  tile_.k_splits));
  }

 private:
  Index sum_count() const { return registers_.rows * registers_.columns; }

  // A thread's rows and columns alternate with its neighbours', so that their loads coalesce.
  void find_tile() {
    const Index tile_rows = registers_.rows * tile_.row_threads;
    const Index tile_columns = registers_.columns * tile_.column_threads;
    Shape tiles = operands_.batch();
    tiles.push_back(divide_up(size_.rows, tile_rows));
    tiles.push_back(divide_up(size_.columns, tile_columns));
    writer_.set_groups(element_count(tiles));
    batch_ = writer_.unravel("group", writer_.extents(tiles));
    const Coordinates place = writer_.unravel(
        "thread", writer_.extents({tile_.k_splits, tile_.row_threads, tile_.column_threads}));

    writer_.line("const int k_split = {}, k_splits = {};", place[0], writer_.size(tile_.k_splits));
    writer_.line("const int rows = {}, row_threads = {};", writer_.size(size_.rows),
                 writer_.size(tile_.row_threads));
    writer_.line("const int columns = {}, column_threads = {};", writer_.size(size_.columns),
                 writer_.size(tile_.column_threads));
    writer_.line("const int first_column = {} * {} + {};", batch_.back(),
                 writer_.size(tile_columns), place[2]);
    batch_.pop_back();
    writer_.line("const int first_row = {} * {} + {};", batch_.back(), writer_.size(tile_rows),
                 place[1]);
    batch_.pop_back();
  }

  // Rows and columns past the end repeat the last, and are dropped when the sums are written.
  void find_first_addresses() {
    writer_.line("int row_at[{0}], top[{0}], left[{0}];", registers_.rows);
    writer_.unrolled("i", registers_.rows, [&] {
      Coordinates row = writer_.unravel("min(first_row + i * row_threads, rows - 1)", row_extents_);
      if (const Conv* conv = operands_.windowed) {
        for (const std::size_t axis : {0U, 1U}) {
          const WindowAxis& window = conv->window.at(axis);
          const std::string start = axis == 0 ? "top[i]" : "left[i]";
          writer_.line("{} = {} * {} + {};", start, row[axis + 1],
                       writer_.size(conv->transposed ? 1 : window.stride),
                       writer_.size(conv->transposed ? window.pad_before : -window.pad_before));
          row[axis + 1] = conv->transposed ? "" : start;
        }
      }
      writer_.line("row_at[i] = {};", input_.address(joined(batch_, row)));
    });
    writer_.line("int column[{}];", registers_.columns);
    writer_.unrolled("j", registers_.columns, [&] {
      writer_.line("column[j] = min(first_column + j * column_threads, columns - 1);");
    });
  }

  // Declares `first_slice`, `weights_at`, and for each row `input_at` and `inside`.
  void find_step_addresses(Index steps_per_tap) {
    writer_.line("int input_at[{0}]; bool inside[{0}];", registers_.rows);
    const Conv* conv = operands_.windowed;
    if (conv == nullptr) {
      writer_.line("const int first_slice = k_step * {};", registers_.depth);
      writer_.line("const int weights_at = {};", weights_.address(batch_));
      return writer_.unrolled("i", registers_.rows,
                              [&] { writer_.line("input_at[i] = row_at[i]; inside[i] = true;"); });
    }
    const WindowAxis& down = conv->window[0];
    const WindowAxis& across = conv->window[1];
    const Coordinates tap =
        writer_.unravel("k_step", writer_.extents({down.taps, across.taps, steps_per_tap}));
    writer_.line("const int first_slice = {} * {};", tap[2], registers_.depth);
    writer_.line("const int weights_at = {};", weights_.address(joined(batch_, {tap[0], tap[1]})));
    writer_.line("const int down = {} * {}, across = {} * {};", tap[0], writer_.size(down.dilation),
                 tap[1], writer_.size(across.dilation));
    const std::string height = writer_.size(operands_.input.shape[2]);
    const std::string width = writer_.size(operands_.input.shape[3]);
    writer_.unrolled("i", registers_.rows, [&] {
      if (!conv->transposed) {
        writer_.line("inside[i] = WITHIN(top[i] + down, {}) && WITHIN(left[i] + across, {});",
                     height, width);
        writer_.line("input_at[i] = row_at[i] + ({});",
                     input_.distance({"", "", "down", "across"}));
        return;
      }
      writer_.line("const int y = max(top[i] - down, 0) / {};", down.stride);
      writer_.line("const int x = max(left[i] - across, 0) / {};", across.stride);
      writer_.line("inside[i] = y * {} == top[i] - down && x * {} == left[i] - across &&",
                   down.stride, across.stride);
      writer_.line("            y < {} && x < {};", height, width);
      writer_.line("input_at[i] = row_at[i] + {};", input_.distance({"", "", "y", "x"}));
    });
  }

  // Half arithmetic adds the few terms of one step along k, and leaves the long sum to float32.
  void multiply_step() {
    const std::string& type = input_.type();
    if (operands_.multiplies_in_half) {
      writer_.line("half4 partial[{}];", sum_count());
      writer_.unrolled("i", sum_count(), [&] { writer_.line("partial[i] = CAST(half4, 0.0f);"); });
    }
    writer_.unrolled("k", registers_.depth, [&] {
      const std::string depth = writer_.size(size_.depth);
      writer_.line("const bool exists = k == 0 || first_slice + k < {};", depth);
      writer_.line("const int slice = exists ? first_slice + k : first_slice;");
      writer_.line("{} inputs[{}];", type, registers_.rows);
      writer_.unrolled("i", registers_.rows, [&] {
        const Coordinates slice = last_axis(operands_.input, {"slice"});
        writer_.line("inputs[i] = exists && inside[i] ? {} : CAST({}, 0.0f);",
                     input_.read_at("input_at[i] + " + input_.distance(slice), "slice"), type);
      });
      writer_.unrolled("j", registers_.columns, [&] {
        for (int lane = 0; lane < 4; ++lane) multiply_by_weights(lane);
      });
    });
    if (operands_.multiplies_in_half) {
      writer_.unrolled("i", sum_count(), [&] { writer_.line("sums[i] += WIDEN(partial[i]);"); });
    }
  }

  void multiply_by_weights(int lane) {
    const std::string row = message("4 * slice + {}", lane);
    const std::string distance =
        weights_.distance(last_axis(operands_.weights, {row, "column[j]"}));
    std::string value = weights_.read_at("weights_at + " + distance, "column[j]");
    if (!operands_.weights.is_padded) {
      value = message("exists && {} < {} ? {} : CAST({}, 0.0f)", row,
                      writer_.size(operands_.input.shape.back()), value, weights_.type());
    }
    const std::string weights = writer_.let(weights_.type(), value);
    writer_.unrolled("i", registers_.rows, [&] {
      writer_.line("{}[i * {} + j] += {} * {};", operands_.multiplies_in_half ? "partial" : "sums",
                   registers_.columns, lane_of("inputs[i]", lane), weights);
    });
  }

  // Coordinates that are zero but for the last ones.
  static Coordinates last_axis(const Operand& operand, const Coordinates& last) {
    return joined(Coordinates(operand.shape.size() - last.size()), last);
  }

  void write_sums() {
    writer_.unrolled("item", sum_count(), [&] { write_item("sums[item]"); });
  }

  // Split-K: the threads of a sum exchange their partial sums through local memory, and each adds
  // up and writes some of the register tile.
  void reduce_and_write() {
    const Index threads = registers_.threads;
    writer_.add_local({"float4", "partial_sums", sum_count() * threads});
    writer_.unrolled("i", sum_count(),
                     [&] { writer_.line("partial_sums[i * {} + thread] = sums[i];", threads); });
    writer_.line("BARRIER;");
    writer_.line("const int split_stride = row_threads * column_threads;");
    writer_.loop("item", "k_split", std::to_string(sum_count()), "k_splits", [&] {
      writer_.line("float4 total = CAST(float4, 0.0f);");
      writer_.loop("other", "thread - k_split * split_stride", std::to_string(threads),
                   "split_stride",
                   [&] { writer_.line("total += partial_sums[item * {} + other];", threads); });
      write_item("total");
    });
  }

  void write_item(std::string_view sums) {
    writer_.line("const int row = first_row + item / {} * row_threads;", registers_.columns);
    writer_.line("const int slice = first_column + item % {} * column_threads;",
                 registers_.columns);
    writer_.block("if (row < rows && slice < columns)", [&] {
      epilogue_.write(joined(joined(batch_, writer_.unravel("row", row_extents_)), {"slice"}),
                      sums);
    });
  }

  const GemmOperands& operands_;
  GemmSize size_;
  WorkgroupTile tile_;
  RegisterTile registers_;
  Writer writer_;
  Access input_;
  Access weights_;
  Epilogue epilogue_;
  Writer::Extents row_extents_;
  Coordinates batch_;
};

Launch write_gemm(const StepContext& context) {
  const GemmOperands operands(context);
  const std::vector<WorkgroupTile> tiles = tiles_for(operands, context);
  return GemmWriter(operands, tiles[context.variant % tiles.size()], context).write();
}

}  // namespace

std::size_t count_gemm_variants(const StepContext& context) {
  return tiles_for(GemmOperands(context), context).size();
}

Launch write_kernel(const Conv& conv, const StepContext& context) {
  return is_depthwise(conv, context) ? write_depthwise(conv, context) : write_gemm(context);
}

Launch write_kernel(const MatMul& /*matmul*/, const StepContext& context) {
  return write_gemm(context);
}

}  // namespace falconet::gpu
