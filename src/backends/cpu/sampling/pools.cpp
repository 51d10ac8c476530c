// The routines for Pool and ArgPool.
#include <cmath>
#include <vector>

#include "backends/cpu/kernels/padding.h"
#include "backends/cpu/kernels/sampling/kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {
namespace {

// Vectors run along whichever is contiguous: the channels, or the lines of each plane.
template <typename T>
class PoolRoutine final : public Routine {
 public:
  explicit PoolRoutine(const StepContext& context)
      : input_(context.input(0, layout_like(context.output()))), output_(context.output()) {
    const auto& pool = context.primitive<Pool>();
    const bool is_maximum = pool.op == PoolOp::maximum;
    const auto both_are = [&](Layout layout) {
      return satisfies(layout, input_.shape, input_.strides) &&
             satisfies(layout, output_.shape, output_.strides);
    };
    const bool by_channels = input_.shape[1] > 1 && both_are(Layout::channels_last);
    planes_ = {output_.shape[0], by_channels ? 1 : output_.shape[1]};
    const auto& [vertical, horizontal] = pool.window;
    const auto counted = [&](const WindowAxis& axis, Index size) {
      return counted_by_average(axis, size, pool.op == PoolOp::padded_average);
    };
    job_ = {.window = {.input = {nullptr, input_.strides[2], input_.strides[3]},
                       .vertical = spatial_axis(vertical, input_.shape[2]),
                       .horizontal = spatial_axis(horizontal, input_.shape[3]),
                       .width = output_.shape[3],
                       .channels = by_channels ? output_.shape[1] : 1},
            .output = {nullptr, output_.strides[2], output_.strides[3]},
            .counted_lines = counted(vertical, input_.shape[2]),
            .counted_pixels = counted(horizontal, input_.shape[3])};
    kernel = is_maximum ? "maximum" : "average";
    pool_ = context.kernels.find(is_maximum ? kernel::max_pool<T> : kernel::average_pool<T>);
    if (has_planes && !by_channels && both_are(Layout::rows)) prepare_planes(context, is_maximum);
    const double cycles = 0.15 * static_cast<double>(element_count(output_.shape)) *
                          static_cast<double>(vertical.taps) * static_cast<double>(horizontal.taps);
    lines_ = {element_count(planes_), output_.shape[2], 1, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    lines_.run(context, [&](Index plane, Range lines, int thread) {
      PoolJob<T> job = job_;
      job.window.input.data = input_.data<T>(context) + offset_at(plane, planes_, input_.strides);
      job.window.lines = lines;
      job.output.data = output_.data<T>(context) + offset_at(plane, planes_, output_.strides);
      if constexpr (has_planes) {
        if (pool_plane_)
          return pool_plane_({job, counts_.as<float>(), context.scratch_of<float>(thread)});
      }
      pool_(job);
    });
  }

 private:
  static constexpr bool has_planes = std::is_same_v<T, float>;

  void prepare_planes(const StepContext& context, bool is_maximum) {
    const SpatialAxis& axis = job_.window.horizontal;
    const Index width = job_.window.width;
    const Index length = (width - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
    if (length > 2 * axis.input_size + max_lanes) return;  // It would be mostly padding.
    kernel += " of planes";
    pool_plane_ =
        context.kernels.find(is_maximum ? kernel::max_pool_plane : kernel::average_pool_plane);
    scratch.per_thread = TensorType{DType::f32, {length}}.bytes();
    if (is_maximum) return;
    counts_ = Memory(TensorType{DType::f32, {width}}.bytes());
    for (Index x = 0; x < width; ++x) {
      counts_.as<float>()[x] = static_cast<float>(taps_within(axis, x, job_.counted_pixels).size());
    }
  }

  HostOperand input_;
  HostOperand output_;
  Shape planes_;  // The samples, and the channels that a job does not take.
  KernelFor<kernel::max_pool<T>> pool_;
  KernelFor<kernel::max_pool_plane> pool_plane_;
  Memory counts_;
  PoolJob<T> job_;
  ParallelLoop lines_;
};

class ArgPoolRoutine final : public Routine {
 public:
  explicit ArgPoolRoutine(const StepContext& context)
      : input_(context.input(0)),
        output_(context.output()),
        vertical_(spatial_axis(context.primitive<ArgPool>().window[0], input_.shape[2])),
        horizontal_(spatial_axis(context.primitive<ArgPool>().window[1], input_.shape[3])),
        planes_(sublist(output_.shape, 0, 2)) {
    kernel = "windows";
    const double cycles = 2 * static_cast<double>(element_count(output_.shape)) *
                          static_cast<double>(vertical_.taps) *
                          static_cast<double>(horizontal_.taps);
    lines_ = {element_count(planes_), output_.shape[2], 1, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    lines_.run(context, [&](Index plane, Range lines, int /*thread*/) {
      const Image<const float> image{
          input_.data<float>(context) + offset_at(plane, planes_, input_.strides),
          input_.strides[2], input_.strides[3]};
      Index* output = output_.data<Index>(context) + offset_at(plane, planes_, output_.strides);
      for (Index y = lines.begin; y < lines.end; ++y) {
        search_line(image, vertical_, horizontal_, y,
                    {output + y * output_.strides[2], static_cast<std::size_t>(output_.shape[3])});
      }
    });
  }

 private:
  static void search_line(Image<const float> image, SpatialAxis vertical, SpatialAxis horizontal,
                          Index line, std::span<Index> places) {
    const Range rows = taps_inside(vertical, line);
    for (Index pixel = 0; Index & place : places) {
      const Range columns = taps_inside(horizontal, pixel);
      const Index left = window_start(horizontal, pixel++);
      float largest = 0;
      Index best = -1;
      for (Index row = rows.begin; row < rows.end; ++row) {
        const Index y = window_start(vertical, line) + row * vertical.dilation;
        for (Index column = columns.begin; column < columns.end; ++column) {
          const Index x = left + column * horizontal.dilation;
          const float value = image.data[y * image.line_stride + x * image.pixel_stride];
          if (best < 0 || std::isunordered(value, largest)) [[unlikely]] {
            if (best >= 0 && std::isnan(largest)) continue;
            largest = value;
            best = y * horizontal.input_size + x;
          }
          // Without a branch, which random data would defeat.
          best += (y * horizontal.input_size + x - best) & -static_cast<Index>(value > largest);
          largest = std::max(largest, value);
        }
      }
      place = std::max<Index>(best, 0);
    }
  }

  HostOperand input_;
  HostOperand output_;
  SpatialAxis vertical_;
  SpatialAxis horizontal_;
  Shape planes_;
  ParallelLoop lines_;
};

void set_pool_traits(const StepQuery& query, StepTraits& traits) {
  writes_any_layout(query, traits);
  traits.tiles_well = takes_float32(query.program, query.step);
}

RoutinePtr make_pool(const StepContext& context) {
  if (feature::halves.is_built && !takes_float32(context.program, context.step)) {
    const bool has_kernel =
        only_selects(context.step.primitive) && context.kernels.find(kernel::max_pool<Float16>);
    return has_kernel ? construct<PoolRoutine<Float16>>(context) : nullptr;
  }
  return construct<PoolRoutine<float>>(context);
}

}  // namespace

extern constinit const RoutineTable pools_routines = {
    {.primitive = kinds<Pool>,
     .make = make_pool,
     .takes_types = takes_floats,
     .set_traits = set_pool_traits,
     .half_use = selects_halves},
    {.primitive = kinds<ArgPool>, .make = construct<ArgPoolRoutine>},
};

}  // namespace falconet::cpu
