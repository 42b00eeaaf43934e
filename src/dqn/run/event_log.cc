#include "dqn/run/event_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <fstream>
#include <map>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace dqn {
namespace {

namespace fs = std::filesystem;

// Field numbers in TensorBoard's event.proto and summary.proto.
enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7 };
enum InnerField { kSummaryValue = 1, kTag = 1, kSimpleValue = 2, kSessionStatus = 1 };
constexpr int kSessionStart = 1;

constexpr std::string_view kPrefix = "events.out.tfevents.";
constexpr std::string_view kSuffix = ".dqn";
constexpr uint64_t kMaxRecordBytes = 1 << 20;

// TFRecord's checksum: CRC-32C, rotated and offset.
uint32_t MaskedCrc(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t i = 0; i < table.size(); ++i) {
      table[i] = i;
      for (int bit = 0; bit < 8; ++bit) table[i] = table[i] >> 1 ^ (table[i] % 2 * 0x82f63b78);
    }
    return table;
  }();
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) crc = kTable[(crc ^ byte) & 0xff] ^ crc >> 8;
  return std::rotr(~crc, 15) + 0xa282ead8;
}

template <class Number>
std::string_view BytesOf(const Number& number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

void WriteRecord(OutputFile& file, std::string_view event) {
  const uint64_t length = event.size();
  for (const std::string_view part : {BytesOf(length), event}) {
    file.Write(part);
    file.Write(BytesOf(MaskedCrc(part)));
  }
}

// Returns false at the end of the file, and at a record that is cut short or corrupt.
bool ReadRecord(std::istream& file, std::string& event) {
  const auto read_checked = [&](char* bytes, size_t size) {
    uint32_t crc = 0;
    file.read(bytes, size).read(reinterpret_cast<char*>(&crc), sizeof(crc));
    return file && crc == MaskedCrc({bytes, size});
  };
  uint64_t length = 0;
  if (!read_checked(reinterpret_cast<char*>(&length), sizeof(length))) return false;
  if (length > kMaxRecordBytes) return false;
  event.resize(length);
  return read_checked(event.data(), length);
}

std::string FormatFileName(int64_t microseconds) {
  return fmt::format("{}{}.{:06}{}", kPrefix, microseconds / 1'000'000, microseconds % 1'000'000,
                     kSuffix);
}

// The files that FormatFileName named, by their timestamp in microseconds.
std::map<int64_t, fs::path> FindEventFiles(const fs::path& directory) {
  std::map<int64_t, fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    std::string digits = name;
    std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });
    int64_t microseconds = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), microseconds);
    if (name == FormatFileName(microseconds) && entry.is_regular_file()) {
      files[microseconds] = entry.path();
    }
  }
  return files;
}

void WriteFileHeader(OutputFile& file, double unix_seconds) {
  std::string version;
  protozero::pbf_writer first(version);
  first.add_double(kWallTime, unix_seconds);
  first.add_string(kFileVersion, "brain.Event:2");
  WriteRecord(file, version);

  std::string start;  // At step 0, it tells a reader to drop all that it has.
  protozero::pbf_writer second(start);
  second.add_double(kWallTime, unix_seconds);
  protozero::pbf_writer(second, kSessionLog).add_enum(kSessionStatus, kSessionStart);
  WriteRecord(file, start);
}

// Empty if the summary has no value.
std::string_view GetFirstTag(protozero::data_view summary) {
  protozero::pbf_reader values(summary);
  if (!values.next(kSummaryValue)) return {};
  protozero::pbf_reader value = values.get_message();
  if (!value.next(kTag)) return {};
  const protozero::data_view tag = value.get_view();
  return {tag.data(), tag.size()};
}

// Shifts the wall times, so that the run starts at `unix_seconds`. Returns whether every byte of
// `source` was a valid record.
bool CopyScalars(const fs::path& source, OutputFile& destination, double unix_seconds,
                 const EventLog::Filter& should_keep) {
  std::ifstream file(source, std::ios::binary);
  std::optional<double> source_start_seconds;
  std::string record;
  std::string copy;
  while (file.peek() != EOF) {
    if (!ReadRecord(file, record)) return false;
    double wall_seconds = 0;
    int64_t step = 0;
    protozero::data_view summary;
    for (protozero::pbf_reader event(record); event.next();) {
      if (event.tag() == kWallTime) {
        wall_seconds = event.get_double();
      } else if (event.tag() == kStep) {
        step = event.get_int64();
      } else if (event.tag() == kSummary) {
        summary = event.get_view();
      } else {
        event.skip();
      }
    }
    if (!source_start_seconds) source_start_seconds = wall_seconds;
    const std::string_view tag = GetFirstTag(summary);
    if (tag.empty() || !should_keep(tag, step)) continue;
    copy.clear();
    protozero::pbf_writer event(copy);
    event.add_double(kWallTime, unix_seconds + (wall_seconds - *source_start_seconds));
    event.add_int64(kStep, step);
    event.add_message(kSummary, summary);
    WriteRecord(destination, copy);
  }
  return file.eof();
}

// Returns the new file's path. The earlier file is emptied only once its copy is on the disk.
fs::path ReplaceEventFile(const fs::path& directory, double unix_seconds,
                          const EventLog::Filter& should_keep) {
  std::map<int64_t, fs::path> earlier_files = FindEventFiles(directory);
  // TensorBoard reads files in the order of their names, whatever this host's clock says.
  const int64_t microseconds = std::max<int64_t>(
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1),
      earlier_files.empty() ? 0 : earlier_files.rbegin()->first + 1);
  std::erase_if(earlier_files, [](const auto& entry) {
    return fs::is_empty(entry.second) && fs::remove(entry.second);
  });

  // TensorBoard would open an AtomicFile's partial file, since its name would contain "tfevents".
  constexpr char kPartialName[] = ".events.partial";
  const Directory parent(directory);  // It may be moved during a long copy.
  OutputFile file(parent, directory / kPartialName, OutputFile::Mode::kTruncate);
  WriteFileHeader(file, unix_seconds);
  const bool is_copied = !earlier_files.empty() && CopyScalars(earlier_files.rbegin()->second, file,
                                                               unix_seconds, should_keep);
  file.Sync();
  const fs::path current = parent.GetCurrentPath();
  fs::path path = current / FormatFileName(microseconds);
  fs::rename(current / kPartialName, path);
  if (is_copied) {
    // TensorBoard stalls if the file that it is reading goes, so that stays until the next resume.
    std::error_code read_only;  // Such a file stays whole, and the new one supersedes it.
    fs::resize_file(current / earlier_files.rbegin()->second.filename(), 0, read_only);
  }
  return path;
}

}  // namespace

EventLog::EventLog(const fs::path& directory, double unix_seconds, const Filter& should_keep)
    : file_(ReplaceEventFile(directory, unix_seconds, should_keep), OutputFile::Mode::kAppend) {}

void EventLog::Append(int64_t step, double unix_seconds, const Names& tags,
                      std::span<const double> values) {
  std::string bytes;
  protozero::pbf_writer event(bytes);
  event.add_double(kWallTime, unix_seconds);
  event.add_int64(kStep, step);
  {
    protozero::pbf_writer summary(event, kSummary);
    for (size_t i = 0; i < tags.size(); ++i) {
      if (tags[i].empty() || std::isnan(values[i])) continue;
      protozero::pbf_writer value(summary, kSummaryValue);
      value.add_string(kTag, tags[i]);
      value.add_float(kSimpleValue, static_cast<float>(values[i]));
    }
  }
  WriteRecord(file_, bytes);
}

}  // namespace dqn
