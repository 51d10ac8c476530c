#include <algorithm>
#include <memory>

#include "backends/cpu/pictures/samplers.h"
#include "backends/reference/footprint.h"

namespace falconet::cpu {
namespace {

using reference::Footprint;

Range covered_columns(const Region& target, Index width, bool mirrors) {
  const Range covered{std::clamp<Index>(target.left, 0, width),
                      std::clamp<Index>(Index{target.left} + target.width, 0, width)};
  return mirrors ? Range{width - covered.end, width - covered.begin} : covered;
}

}  // namespace

std::size_t Resizer::scratch_bytes(Sampling sampling, Index picture_width, Index width) {
  // An area has more taps the fewer columns there are, so their product is bounded.
  const Index area_taps = sampling == Sampling::area ? picture_width : 0;
  const std::size_t tap_entries = 2 * RowArrays::bytes(width) +
                                  static_cast<std::size_t>(area_taps) * RowArrays::bytes(1) +
                                  RowArrays::bytes(area_taps);
  constexpr std::size_t row_arrays = TapReader::arrays + 9 + 1;
  const std::size_t tap_list =
      RowArrays::bytes((area_taps + 2) * Index{sizeof(Tap) / sizeof(float)});
  return (TapTable::arrays + 1) * tap_entries + row_arrays * RowArrays::bytes(width) + tap_list;
}

Resizer::Resizer(const SamplerSetup& setup, bool mirrors, RowArrays& arrays)
    : setup_(setup),
      covered_(covered_columns(setup.geometry.target, setup.width, mirrors)),
      reader_(setup.kernels, setup.picture, setup.planes, covered_.size(), arrays) {
  for (ChannelRows* rows : {rows_.data(), &rows_[1], &earlier_}) {
    for (float*& row : *rows) row = arrays.take<float>(covered_.size());
  }
  if (covered_.size() > 0) plan_taps(mirrors, arrays);
}

void Resizer::plan_taps(bool mirrors, RowArrays& arrays) {
  const Region& window = setup_.geometry.window;
  const Region& target = setup_.geometry.target;
  const Index count = covered_.size();
  const auto footprint = [&](Index entry) {
    const Index written = covered_.begin + entry;
    const Index column = mirrors ? setup_.width - 1 - written : written;
    return Footprint::resized(column - target.left, target.width, window.left, window.width,
                              setup_.picture.sampling);
  };
  Index tap_count = 1;
  for (Index i = 0; i < count; ++i) tap_count = std::max(tap_count, footprint(i).pixels().size());
  taps_ = {arrays.take<Tap>(tap_count * Index{sizeof(Tap) / sizeof(float)}),
           static_cast<std::size_t>(tap_count)};

  auto* columns = arrays.take<std::int32_t>(count);
  const Index padded = round_up(count, picture_granule);
  for (Index number = 0; number < tap_count; ++number) {
    auto* weights = arrays.take<float>(count);
    for (Index i = 0; i < padded; ++i) {
      const Footprint reach = footprint(std::min(i, count - 1));
      const Index pixel = reach.pixels().begin + number;
      columns[i] = static_cast<std::int32_t>(
          std::clamp<Index>(pixel, window.left, window.left + window.width - 1));
      weights[i] = static_cast<float>(reach.share(pixel));
    }
    const TapTable* before = number % 2 == 1 ? &taps_[number - 1].table : nullptr;
    std::construct_at(
        &taps_[number],
        Tap{reader_.locate(columns, nullptr, reader_.make_table(arrays), before), weights});
  }
}

const ChannelRows& Resizer::resized(Index picture_row) {
  const Region& window = setup_.geometry.window;
  picture_row = std::clamp<Index>(picture_row, window.top, window.top + window.height - 1);
  const auto slot = static_cast<std::size_t>(picture_row % 2);
  if (std::exchange(row_numbers_.at(slot), picture_row) != picture_row) {
    for (const Tap& tap : taps_) {
      reader_.blend(
          tap.table, picture_row,
          {.weights = tap.weights, .is_first = &tap == taps_.data(), .sums = rows_.at(slot)});
    }
  }
  return rows_.at(slot);
}

void Resizer::pad(const ChannelRows& output, Range columns) const {
  for (Index channel = 0; channel < setup_.channels && columns.size() > 0; ++channel) {
    setup_.kernels.mix({.constant = setup_.picture.padding.at(channel),
                        .output = output.at(channel) + columns.begin,
                        .count = columns.size()});
  }
}

void Resizer::sample(Index row, const ChannelRows& output) {
  const Region& window = setup_.geometry.window;
  const Region& target = setup_.geometry.target;
  row -= target.top;
  if (row < 0 || row >= target.height || taps_.empty()) return pad(output, {0, setup_.width});
  pad(output, {0, covered_.begin});

  const Footprint reach =
      Footprint::resized(row, target.height, window.top, window.height, setup_.picture.sampling);
  const Range pixels = reach.pixels();
  Index next = pixels.begin;
  // Adds the sum so far, and the next two rows of the picture.
  const auto add_rows = [&](MixJob& job, Index colour, double factor) {
    if (next > pixels.begin) add_row(job, earlier_.at(colour), factor);
    for (Index y = next; y < std::min(next + 2, pixels.end); ++y) {
      add_row(job, resized(y).at(colour), factor * reach.share(y));
    }
  };
  for (; next + 2 < pixels.end; next += 2) {
    for (Index colour = 0; colour < reader_.colour_count(); ++colour) {
      MixJob job{.output = earlier_.at(colour),
                 .count = round_up(covered_.size(), picture_granule)};
      add_rows(job, colour, 1);
      setup_.kernels.mix(job);
    }
  }
  for (Index channel = 0; channel < setup_.channels; ++channel) {
    const std::array<float, 4>& mix = setup_.picture.mix.at(channel);
    MixJob job{.constant = mix.back(),
               .output = output.at(channel) + covered_.begin,
               .count = covered_.size()};
    for (Index colour = 0; colour < reader_.colour_count(); ++colour) {
      if (mix.at(colour) != 0) add_rows(job, colour, mix.at(colour));
    }
    setup_.kernels.mix(job);
  }
  pad(output, {covered_.end, setup_.width});
}

}  // namespace falconet::cpu
