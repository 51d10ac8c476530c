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
  constexpr std::size_t tap_arrays = TapTable::arrays + 2;  // With weights, single and paired.
  // The reader's, three kept rows of three colours, one tap's columns, and the paired shares.
  constexpr std::size_t row_arrays = TapReader::arrays + 9 + 2;
  const std::size_t tap_list =
      RowArrays::bytes((area_taps + 2) * Index{sizeof(Tap) / sizeof(float)});
  return tap_arrays * tap_entries + row_arrays * RowArrays::bytes(width) + tap_list;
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
  taps_ = {arrays.take<Tap>(tap_count * Index{sizeof(Tap) / sizeof(float)}), 0U};

  auto* columns = arrays.take<std::int32_t>(count);
  const Index padded = round_up(count, picture_granule);
  const std::span paired_shares(arrays.take<float>(count), static_cast<std::size_t>(padded));
  std::ranges::fill(paired_shares, 0.0F);
  for (Index number = 0; number < tap_count; ++number) {
    auto* weights = arrays.take<float>(count);
    for (Index i = 0; i < padded; ++i) {
      const Footprint reach = footprint(std::min(i, count - 1));
      const Index pixel = reach.pixels().begin + number;
      columns[i] = static_cast<std::int32_t>(
          std::clamp<Index>(pixel, window.left, window.left + window.width - 1));
      weights[i] = static_cast<float>(reach.share(pixel));
    }
    const bool follows = number % 2 == 1;
    const TapTable* before = follows ? &taps_.back().table : nullptr;
    add_tap(
        {reader_.locate(columns, nullptr, reader_.make_table(arrays), before), weights, nullptr},
        follows, paired_shares, arrays);
  }
}

// One that `follows` may form a pair with the one before. `paired_shares` has each column's weight
// in the pairs so far.
void Resizer::add_tap(const Tap& tap, bool follows, std::span<float> paired_shares,
                      RowArrays& arrays) {
  if (!follows || !reader_.join(taps_.back().table, tap.table)) {
    taps_ = {taps_.data(), taps_.size() + 1};
    std::construct_at(&taps_.back(), tap);
    return;
  }
  auto* paired = arrays.take<std::int32_t>(std::ssize(paired_shares));
  const auto fixed_point = [](float weight) {
    return static_cast<std::int32_t>(std::lrint(weight * paired_weight_scale));
  };
  for (std::size_t i = 0; i < paired_shares.size(); ++i) {
    // Rounding the running sum keeps a flat colour flat, however many taps there are.
    const float start = paired_shares[i];
    const float middle = start + taps_.back().weights[i];
    paired_shares[i] = middle + tap.weights[i];
    paired[i] = fixed_point(middle) - fixed_point(start) +
                ((fixed_point(paired_shares[i]) - fixed_point(middle)) << 16);
  }
  taps_.back().paired_weights = paired;
}

const ChannelRows& Resizer::resized(Index picture_row) {
  const Region& window = setup_.geometry.window;
  picture_row = std::clamp<Index>(picture_row, window.top, window.top + window.height - 1);
  const auto slot = static_cast<std::size_t>(picture_row % 2);
  if (std::exchange(row_numbers_.at(slot), picture_row) != picture_row) {
    blend_.sums = rows_.at(slot);
    for (const Tap& tap : taps_) {
      blend_.weights = tap.weights;
      blend_.paired_weights = tap.paired_weights;
      blend_.is_first = &tap == taps_.data();
      reader_.blend(tap.table, picture_row, blend_);
    }
  }
  return rows_.at(slot);
}

void Resizer::mix(std::span<const WeightedRows> terms, const std::array<float, 4>& weights,
                  float* output, Index count) {
  mix_.row_count = 0;
  for (const auto& [rows, share] : terms) {
    for (Index colour = 0; colour < reader_.colour_count(); ++colour) {
      add_row(mix_, rows->at(colour), share * weights.at(colour));
    }
  }
  mix_.constant = weights.back();
  mix_.output = output;
  mix_.count = count;
  setup_.kernels.mix(mix_);
}

void Resizer::pad(const ChannelRows& output, Range columns) {
  for (Index channel = 0; channel < setup_.channels && columns.size() > 0; ++channel) {
    mix({}, {0, 0, 0, setup_.picture.padding.at(channel)}, output.at(channel) + columns.begin,
        columns.size());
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
  std::array<WeightedRows, 3> terms{};
  std::size_t term_count = 0;
  for (Index y = pixels.begin; y < pixels.end; ++y) {
    if (y > pixels.begin && (y - pixels.begin) % 2 == 0) {  // Both kept rows are about to go.
      for (Index colour = 0; colour < reader_.colour_count(); ++colour) {
        std::array<float, 4> only{};
        only.at(colour) = 1;
        mix(std::span(terms).first(term_count), only, earlier_.at(colour),
            round_up(covered_.size(), picture_granule));
      }
      terms[0] = {&earlier_, 1};
      term_count = 1;
    }
    terms.at(term_count++) = {&resized(y), reach.share(y)};
  }
  for (Index channel = 0; channel < setup_.channels; ++channel) {
    mix(std::span(terms).first(term_count), setup_.picture.mix.at(channel),
        output.at(channel) + covered_.begin, covered_.size());
  }
  pad(output, {covered_.end, setup_.width});
}

}  // namespace falconet::cpu
