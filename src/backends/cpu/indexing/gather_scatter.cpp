// The routine for the gathers and for Scatter. All walk over one tensor in order, the *plain* one,
// and over another by indices. A Gather's indices are those of a GatherElements that are broadcast.
#include <algorithm>
#include <atomic>

#include "backends/cpu/block_loop.h"
#include "backends/cpu/gemm/tied_embeddings.h"
#include "backends/cpu/kernels/copy/kernels.h"
#include "backends/cpu/kernels/elementwise/kernels.h"
#include "backends/cpu/routines.h"
#include "backends/reference/loops.h"

namespace falconet::cpu {
namespace {

// An index that is out of range, kept until the tasks are done, since they must not throw.
struct IndexFault {
  std::atomic<Index> index{0};
  std::atomic<bool> has_happened{false};
};

// Gives whether the index, which may count from the end, is valid. It then counts from the front.
inline bool admit(Index& index, Index extent, IndexFault& fault) {
  if (static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(extent)) [[likely]]
    return true;
  if (index < 0 && index >= -extent) {
    index += extent;
    return true;
  }
  fault.index = index;
  fault.has_happened = true;
  return false;
}

// A line of the walk. Strides count bytes.
struct IndexedRun {
  std::byte* plain;
  std::byte* indexed;
  const std::byte* indices;
  Index count;
  Index plain_stride;
  Index indexed_stride;
  Index index_stride;
  Index axis_stride;  // What one unit of an index adds.
  Index extent;
};

using RunWalker = void (*)(IndexedRun, IndexFault&);

// `Move` is given the addresses of a plain element and of an indexed one.
template <typename Stored, void (*Move)(std::byte*, std::byte*)>
void walk_run(IndexedRun run, IndexFault& fault) {
  for (Index i = 0; i < run.count; ++i) {
    Index index = read_unaligned<Stored>(run.indices + i * run.index_stride);
    if (!admit(index, run.extent, fault)) return;
    Move(run.plain + i * run.plain_stride,
         run.indexed + i * run.indexed_stride + index * run.axis_stride);
  }
}

template <std::size_t Size, bool Scatters>
void move_element(std::byte* plain, std::byte* indexed) {
  std::memcpy(Scatters ? indexed : plain, Scatters ? plain : indexed, Size);
}

template <typename T, Combine How>
void combine_element(std::byte* plain, std::byte* indexed) {
  const T before = read_unaligned<T>(indexed);
  const T value = read_unaligned<T>(plain);
  // The reference's minimum and maximum branch on which is the larger.
  const bool is_ordered = How >= Combine::minimum && !std::isunordered(before, value);
  const T extreme = How == Combine::minimum ? std::min(before, value) : std::max(before, value);
  const T result = is_ordered ? extreme : reference::combined(How, before, value);
  std::memcpy(indexed, &result, sizeof(T));
}

template <typename Stored, bool Scatters>
RunWalker moving_walker(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return walk_run<Stored, move_element<1, Scatters>>;
    case 2: return walk_run<Stored, move_element<2, Scatters>>;
    case 4: return walk_run<Stored, move_element<4, Scatters>>;
    default: return walk_run<Stored, move_element<8, Scatters>>;
  }
}

template <typename T>
RunWalker combining_walker(Combine combine) {
  switch (combine) {
    case Combine::add: return walk_run<Index, combine_element<T, Combine::add>>;
    case Combine::multiply: return walk_run<Index, combine_element<T, Combine::multiply>>;
    case Combine::minimum: return walk_run<Index, combine_element<T, Combine::minimum>>;
    default: return walk_run<Index, combine_element<T, Combine::maximum>>;
  }
}

// Null for the types that are too rare to have one.
RunWalker walker_for(const Step& step, DType dtype, DType index_type) {
  const auto* scatter = step.as<Scatter>();
  if (index_type == DType::i32 && scatter == nullptr)
    return moving_walker<std::int32_t, false>(dtype);
  if (index_type != DType::i64) return nullptr;
  if (scatter == nullptr) return moving_walker<Index, false>(dtype);
  if (scatter->combine == Combine::replace) return moving_walker<Index, true>(dtype);
  if (dtype == DType::i64) return combining_walker<Index>(scatter->combine);
  return dtype == DType::f32 ? combining_walker<float>(scatter->combine) : nullptr;
}

class IndexingRoutine final : public Routine {
 public:
  IndexingRoutine(Index axis, RunWalker walker, const StepContext& context)
      : scatter_(context.step.as<Scatter>()),
        axis_(axis),
        plain_(scatter_ != nullptr ? context.input(2) : context.output()),
        indexed_(
            scatter_ != nullptr
                ? context.output()
                : HostOperand::in_place(context.program, context.step.inputs[0], context.compile)),
        indices_(context.input(1)),
        walker_(walker),
        copy_(context.kernels.find(kernel::copy)),
        threads_(context.threads()) {
    if (context.step.is<Gather, PartialGather>()) {
      indices_.strides = with(Strides::filled(plain_.shape.rank(), 0), axis, indices_.strides[0]);
    }
    if (context.step.is<PartialGather>()) count_ = context.input(2);
    if (scatter_ != nullptr && scatter_->combine != Combine::replace) {
      combine_ = context.kernels.find(kernel::typed_elementwise, {.from = plain_.dtype});
    }
    walk_ = plan_walk(plain_.shape);
    kernel = walk_.by_rows ? "rows" : "elements";
  }

  void run(const RunContext& context) const override {
    if (!count_) return run_walk(context, walk_);
    const auto count = count_->view(context).load<Index>(0);
    if (count > 0) run_walk(context, plan_walk(with(plain_.shape, axis_, count)));
  }

 private:
  // The copy kernel takes longer to start than memcpy, which is slow on some longer runs.
  static constexpr Index short_row_bytes = 2048;

  struct Walk {
    std::array<Strides, 3> strides;  // Of the plain tensor, the indexed one and the indices.
    bool by_rows = false;            // Whether each row is contiguous, and has one index.
    BlockLoop loop{};
  };

  // Updates of one element differ only along the axis. That is never cut, so they keep their order.
  Walk plan_walk(const Shape& shape) const {
    Walk walk{{plain_.strides, with(indexed_.strides, axis_, 0), indices_.strides}};
    Shape extents = merge_axes(shape, walk.strides, 2);
    const int rows = extents.rank() - 2;
    Cut cut = Cut::either;
    if (scatter_ != nullptr && shape[axis_] > 1) {
      int axis = extents.rank() - 1;
      while (extents[axis] == 1 || walk.strides[1][axis] != 0) --axis;
      cut = axis > rows ? Cut::rows : Cut::columns;
      if (axis < rows) {
        std::swap(extents[axis], extents[rows]);
        for (Strides& strides : walk.strides) std::swap(strides[axis], strides[rows]);
      }
    }
    const auto& [plain, indexed, indices] = walk.strides;
    walk.by_rows = indices.back() == 0 && plain.back() == 1 && indexed.back() == 1;
    walk.loop = {extents, cut, walk.by_rows ? 0.3 : 2, threads_};
    return walk;
  }

  void run_walk(const RunContext& context, const Walk& walk) const {
    IndexFault fault;
    walk.loop.run(context, [&](const BlockLoop::Place& place, int /*thread*/) {
      const std::array operands = {&plain_, &indexed_, &indices_};
      std::array<Matrix<std::byte>, 3> rows;
      std::array<Index, 3> steps{};
      for (std::size_t i = 0; i < operands.size(); ++i) {
        const Strides& strides = walk.strides.at(i);
        const Index size = bytes_of(operands.at(i)->dtype);
        rows.at(i) = {operands.at(i)->data(context) + place.offset(strides) * size,
                      strides[strides.rank() - 2] * size};
        steps.at(i) = strides.back() * size;
      }
      IndexedRun run{rows[0].data,
                     rows[1].data,
                     rows[2].data,
                     place.block.columns,
                     steps[0],
                     steps[1],
                     steps[2],
                     indexed_.strides[axis_] * bytes_of(indexed_.dtype),
                     indexed_.shape[axis_]};
      for (Index row = 0; row < place.block.rows; ++row) {
        walk.by_rows ? move_row(run, fault) : walker_(run, fault);
        run.plain += rows[0].stride;
        run.indexed += rows[1].stride;
        run.indices += rows[2].stride;
      }
    });
    if (fault.has_happened) checked_index(fault.index, indexed_.shape[axis_]);
  }

  void move_row(const IndexedRun& run, IndexFault& fault) const {
    Index index = indices_.dtype == DType::i64 ? read_unaligned<Index>(run.indices)
                                               : read_unaligned<std::int32_t>(run.indices);
    if (!admit(index, run.extent, fault)) return;
    std::byte* row = run.indexed + index * run.axis_stride;
    if (combine_) {
      constexpr std::array ops = {Op::add, Op::multiply, Op::minimum, Op::maximum};
      const Op op = ops.at(static_cast<std::size_t>(scatter_->combine) - 1);
      combine_({op, plain_.dtype, {row, run.plain, row}, row, run.count});
      return;
    }
    const std::byte* source = scatter_ != nullptr ? run.plain : row;
    std::byte* target = scatter_ != nullptr ? row : run.plain;
    const Index size = run.plain_stride;
    if (run.count * size <= short_row_bytes) {
      std::memcpy(target, source, static_cast<std::size_t>(run.count * size));
    } else {
      copy_({.source = source, .target = target, .size = size, .columns = {run.count, size, size}});
    }
  }

  const Scatter* scatter_;  // Null for a gather.
  Index axis_;
  HostOperand plain_;
  HostOperand indexed_;
  HostOperand indices_;
  std::optional<HostOperand> count_;
  RunWalker walker_;
  KernelFor<kernel::copy> copy_;
  TypedKernel combine_;
  int threads_;
  Walk walk_;
};

template <typename Kind>
RoutinePtr make_indexing(const StepContext& context) {
  if constexpr (std::is_same_v<Kind, Gather>) {
    if (RoutinePtr tied = make_tied_gather(context)) return tied;
  }
  const auto& [kernels, program, step, compile, cache_bytes, half_gemm] = context;
  const RunWalker walker =
      walker_for(step, program.dtype(step.inputs[0]), program.dtype(step.inputs[1]));
  if (walker == nullptr) return nullptr;
  return std::make_unique<IndexingRoutine>(context.primitive<Kind>().axis, walker, context);
}

}  // namespace

extern constinit const RoutineTable gather_scatter_routines = {
    {.primitive = kinds<Gather>, .make = make_indexing<Gather>, .takes_types = always},
    {.primitive = kinds<PartialGather>,
     .make = make_indexing<PartialGather>,
     .takes_types = always},
    {.primitive = kinds<GatherElements>,
     .make = make_indexing<GatherElements>,
     .takes_types = always},
    // It works in place, so it should not move a KV cache to another layout.
    {.primitive = kinds<Scatter>,
     .make = make_indexing<Scatter>,
     .takes_types = always,
     .set_traits = writes_any_layout},
};

}  // namespace falconet::cpu
