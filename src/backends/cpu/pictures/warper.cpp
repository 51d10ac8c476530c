#include "backends/cpu/pictures/samplers.h"

namespace falconet::cpu {

std::size_t Warper::scratch_bytes(Index width) {
  constexpr std::size_t projection_arrays = 9;  // Pixels and weights of four taps, and coverage.
  constexpr std::size_t sum_arrays = std::tuple_size_v<ChannelRows>;
  return (TapReader::arrays + projection_arrays + 2 * TapTable::arrays + sum_arrays) *
         RowArrays::bytes(width);
}

Warper::Warper(const SamplerSetup& setup, RowArrays& arrays)
    : setup_(setup),
      reader_(setup.kernels, setup.picture, setup.planes, setup.width, arrays),
      projection_{.geometry = &setup.geometry,
                  .is_nearest = setup.picture.sampling == Sampling::nearest,
                  .count = setup.width,
                  .coverage = arrays.take<float>(setup.width)} {
  for (WarpTaps* taps : {&projection_.horizontal, &projection_.vertical}) {
    for (std::int32_t*& pixels : taps->pixels) pixels = arrays.take<std::int32_t>(setup.width);
    for (float*& weights : taps->weights) weights = arrays.take<float>(setup.width);
  }
  for (TapTable& table : tables_) table = reader_.make_table(arrays);
  for (float*& sum : sums_) sum = arrays.take<float>(setup.width);
}

void Warper::sample(Index row, const ChannelRows& output) {
  projection_.row = row;
  setup_.kernels.project(projection_);
  const WarpTaps& horizontal = projection_.horizontal;
  const WarpTaps& vertical = projection_.vertical;
  const std::size_t taps = projection_.is_nearest ? 1 : 2;
  for (std::size_t y = 0; y < taps; ++y) {
    for (std::size_t x = 0; x < taps; ++x) {
      const TapTable table = reader_.locate(horizontal.pixels.at(x), vertical.pixels.at(y),
                                            tables_.at(x), x > 0 ? tables_.data() : nullptr);
      BlendJob job{.weights = horizontal.weights.at(x),
                   .factors = vertical.weights.at(y),
                   .is_first = x + y == 0,
                   .sums = sums_};
      reader_.blend(table, 0, job);
    }
  }
  for (Index channel = 0; channel < setup_.channels; ++channel) {
    const std::array<float, 4>& mix = setup_.picture.mix.at(channel);
    const float padding = setup_.picture.padding.at(channel);
    MixJob job{.constant = padding, .output = output.at(channel), .count = setup_.width};
    add_row(job, projection_.coverage, mix.back() - padding);
    for (Index colour = 0; colour < reader_.colour_count(); ++colour) {
      add_row(job, sums_.at(colour), mix.at(colour));
    }
    setup_.kernels.mix(job);
  }
}

}  // namespace falconet::cpu
