// Convolutions and matrix products. A thread keeps a block of sums in registers and leaves reuse
// to the caches. Where a layer is too small to fill the device, several threads share each sum.
#include "backends/gpu/kernels/primitives.h"
#include "backends/gpu/kernels/product_operands.h"
#include "backends/gpu/kernels/results.h"

namespace falconet::gpu {
namespace {

std::vector<Tile> tiles_for(const ProductOperands& operands, const StepContext& context) {
  return rank_tiles(operands.size(), context.traits, context.is_steady,
                    operands.lanes == Lanes::four);
}

Access::Role factor_role(const ProductOperands& operands) {
  return operands.multiplies_in_half ? Access::Role::read_as_half : Access::Role::read;
}

Coordinates joined(Coordinates front, const Coordinates& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

class ProductWriter {
 public:
  ProductWriter(const ProductOperands& operands, const Tile& tile, const StepContext& context)
      : operands_(operands),
        size_(operands.size()),
        tile_(tile),
        block_(tile.block),
        writer_(context.traits, block_.threads),
        input_(writer_, operands.input, operands.lanes, factor_role(operands)),
        weights_(writer_, operands.weights, operands.lanes, factor_role(operands)),
        results_(writer_, *epilogue_of(context.step.primitive), operands.epilogue, operands.output,
                 operands.lanes),
        row_extents_(writer_.extents(operands.rows())) {}

  Launch write() {
    find_block();
    find_first_addresses();
    writer_.line("float4 sums[{}];", sum_count());
    writer_.unrolled("i", sum_count(), [&] { writer_.line("sums[i] = CAST(float4, 0.0f);"); });
    const Index turns_per_tap = divide_up(size_.depth, block_.depth);
    writer_.loop("turn", "part", writer_.size(size_.taps * turns_per_tap), "parts", [&] {
      find_turn(turns_per_tap);
      take_turn();
    });
    block_.splits ? finish_together() : finish_alone();
    return writer_.finish(message("product {}x{}x{} by {}x{}x{}", block_.rows, block_.columns,
                                  block_.depth, tile_.row_threads, tile_.column_threads,
                                  tile_.parts));
  }

 private:
  Index sum_count() const { return block_.rows * block_.columns; }

  // A thread's rows and columns alternate with its neighbours', so that their loads join.
  void find_block() {
    const Index tile_rows = block_.rows * tile_.row_threads;
    const Index tile_columns = block_.columns * tile_.column_threads;
    Shape tiles = operands_.batch();
    tiles.push_back(divide_up(size_.rows, tile_rows));
    tiles.push_back(divide_up(size_.columns, tile_columns));
    writer_.set_groups(element_count(tiles));
    batch_ = writer_.unravel("group", writer_.extents(tiles));
    const Coordinates place = writer_.unravel(
        "thread", writer_.extents({tile_.parts, tile_.row_threads, tile_.column_threads}));

    writer_.line("const int part = {}, parts = {};", place[0], writer_.size(tile_.parts));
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
    writer_.line("int row_at[{0}], top[{0}], left[{0}];", block_.rows);
    writer_.unrolled("i", block_.rows, [&] {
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
    writer_.line("int column[{}];", block_.columns);
    writer_.unrolled("j", block_.columns, [&] {
      writer_.line("column[j] = min(first_column + j * column_threads, columns - 1);");
    });
  }

  // Declares `first_slice`, `weights_at`, and for each row `input_at` and `inside`.
  void find_turn(Index turns_per_tap) {
    writer_.line("int input_at[{0}]; bool inside[{0}];", block_.rows);
    const Conv* conv = operands_.windowed;
    if (conv == nullptr) {
      writer_.line("const int first_slice = turn * {};", block_.depth);
      writer_.line("const int weights_at = {};", weights_.address(batch_));
      return writer_.unrolled("i", block_.rows,
                              [&] { writer_.line("input_at[i] = row_at[i]; inside[i] = true;"); });
    }
    const WindowAxis& down = conv->window[0];
    const WindowAxis& across = conv->window[1];
    const Coordinates tap =
        writer_.unravel("turn", writer_.extents({down.taps, across.taps, turns_per_tap}));
    writer_.line("const int first_slice = {} * {};", tap[2], block_.depth);
    writer_.line("const int weights_at = {};", weights_.address(joined(batch_, {tap[0], tap[1]})));
    writer_.line("const int down = {} * {}, across = {} * {};", tap[0], writer_.size(down.dilation),
                 tap[1], writer_.size(across.dilation));
    const std::string height = writer_.size(operands_.input.shape[2]);
    const std::string width = writer_.size(operands_.input.shape[3]);
    writer_.unrolled("i", block_.rows, [&] {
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

  // Half arithmetic adds one turn's few products, and leaves the long sum to float32.
  void take_turn() {
    const std::string& type = input_.type();
    if (operands_.multiplies_in_half) {
      writer_.line("half4 partial[{}];", sum_count());
      writer_.unrolled("i", sum_count(), [&] { writer_.line("partial[i] = CAST(half4, 0.0f);"); });
    }
    writer_.unrolled("k", block_.depth, [&] {
      const std::string depth = writer_.size(size_.depth);
      writer_.line("const bool exists = k == 0 || first_slice + k < {};", depth);
      writer_.line("const int slice = exists ? first_slice + k : first_slice;");
      writer_.line("{} factors[{}];", type, block_.rows);
      writer_.unrolled("i", block_.rows, [&] {
        const Coordinates slice = last_axis(operands_.input, {"slice"});
        writer_.line("factors[i] = exists && inside[i] ? {} : CAST({}, 0.0f);",
                     input_.read_at("input_at[i] + " + input_.distance(slice), "slice"), type);
      });
      writer_.unrolled("j", block_.columns, [&] {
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
    writer_.unrolled("i", block_.rows, [&] {
      writer_.line("{}[i * {} + j] += {} * {};", operands_.multiplies_in_half ? "partial" : "sums",
                   block_.columns, lane_of("factors[i]", lane), weights);
    });
  }

  // Coordinates that are zero but for the last ones.
  static Coordinates last_axis(const Operand& operand, const Coordinates& last) {
    return joined(Coordinates(operand.shape.size() - last.size()), last);
  }

  void finish_alone() {
    writer_.unrolled("item", sum_count(), [&] { write_item("sums[item]"); });
  }

  // The parts take turns at adding up the block's sums and writing them.
  void finish_together() {
    const Index threads = block_.threads;
    writer_.add_local({"float4", "shares", sum_count() * threads});
    writer_.unrolled("i", sum_count(),
                     [&] { writer_.line("shares[i * {} + thread] = sums[i];", threads); });
    writer_.line("BARRIER;");
    writer_.line("const int apart = row_threads * column_threads;");
    writer_.loop("item", "part", std::to_string(sum_count()), "parts", [&] {
      writer_.line("float4 total = CAST(float4, 0.0f);");
      writer_.loop("other", "thread - part * apart", std::to_string(threads), "apart",
                   [&] { writer_.line("total += shares[item * {} + other];", threads); });
      write_item("total");
    });
  }

  void write_item(std::string_view sums) {
    writer_.line("const int row = first_row + item / {} * row_threads;", block_.columns);
    writer_.line("const int slice = first_column + item % {} * column_threads;", block_.columns);
    writer_.block("if (row < rows && slice < columns)", [&] {
      results_.write(joined(joined(batch_, writer_.unravel("row", row_extents_)), {"slice"}), sums);
    });
  }

  const ProductOperands& operands_;
  ProductSize size_;
  Tile tile_;
  Block block_;
  Writer writer_;
  Access input_;
  Access weights_;
  Results results_;
  Writer::Extents row_extents_;
  Coordinates batch_;
};

Launch write_product(const StepContext& context) {
  const ProductOperands operands(context);
  const std::vector<Tile> tiles = tiles_for(operands, context);
  return ProductWriter(operands, tiles[context.variant % tiles.size()], context).write();
}

}  // namespace

std::size_t count_product_variants(const StepContext& context) {
  return tiles_for(ProductOperands(context), context).size();
}

Launch write_kernel(const Conv& conv, const StepContext& context) {
  return is_depthwise(conv, context) ? write_depthwise(conv, context) : write_product(context);
}

Launch write_kernel(const MatMul& /*product*/, const StepContext& context) {
  return write_product(context);
}

}  // namespace falconet::gpu
