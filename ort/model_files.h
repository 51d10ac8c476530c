// Opens a model, and finds its external data where the session's settings say.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "falconet/model.h"
#include "options.h"

namespace falconet::ort {

Bytes copy_of(std::span<const std::byte> bytes);

Model open_model(const std::filesystem::path& path, const SessionSettings& settings);
/// Takes a copy, since the program may free its bytes at once.
Model open_model(std::span<const std::byte> bytes, const SessionSettings& settings);

}  // namespace falconet::ort
