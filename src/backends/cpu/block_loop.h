// A parallel loop over operands of one shape and any strides, as two-dimensional blocks.
#pragma once

#include <span>

#include "backends/cpu/kernels/operands.h"
#include "backends/cpu/parallel_loop.h"

namespace falconet::cpu {

/// Which of a block's two axes may be cut between tasks.
enum class Cut : std::uint8_t { rows, columns, either };

class BlockLoop {
 public:
  /// One block, and the offset of its first element in any operand.
  struct Place {
    Index offset(const Strides& strides) const {
      const int rank = outer.rank();
      return offset_at(position, outer, strides) + row * strides[rank] + column * strides[rank + 1];
    }

    /// The block within an operand whose columns are contiguous.
    template <typename T>
    Matrix<T> matrix(T* data, const Strides& strides) const {
      return {data + offset(strides), strides[outer.rank()]};
    }

    const Shape& outer;
    Index position;
    Index row;
    Index column;
    Block block;
  };

  BlockLoop() = default;

  /// The last two of `extents` are the rows and the columns.
  BlockLoop(const Shape& extents, Cut cut, double cycles_per_element, int threads)
      : outer_(sublist(extents, 0, extents.rank() - 2)),
        whole_{extents[extents.rank() - 2], extents.back()},
        cuts_rows_(cut == Cut::rows ||
                   (cut == Cut::either && whole_.rows * max_lanes >= whole_.columns)) {
    const double cycles = static_cast<double>(element_count(extents)) * cycles_per_element;
    loop_ = {element_count(outer_), cuts_rows_ ? whole_.rows : whole_.columns,
             cuts_rows_ ? 1 : max_lanes, task_count(cycles, threads)};
  }

  /// Calls `body(place, thread)` for each block.
  template <typename Body>
  void run(const RunContext& context, const Body& body) const {
    loop_.run(context, [&](Index position, Range part, int thread) {
      body(cuts_rows_ ? Place{outer_, position, part.begin, 0, {part.size(), whole_.columns}}
                      : Place{outer_, position, 0, part.begin, {whole_.rows, part.size()}},
           thread);
    });
  }

  /// The same on the calling thread alone.
  template <typename Body>
  void run_here(const Body& body) const {
    const Index count = element_count(outer_);
    for (Index position = 0; position < count; ++position)
      body(Place{outer_, position, 0, 0, whole_});
  }

 private:
  Shape outer_;
  Block whole_;
  bool cuts_rows_ = true;
  ParallelLoop loop_;
};

}  // namespace falconet::cpu
