// Stands in for libFuzzer: `PROGRAM FOLDER MUTATIONS` tries each file, and so many changed ones.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace {

void mutate(std::string& text, std::mt19937& random) {
  if (text.empty()) return;
  const size_t place = random() % text.size();
  const size_t length = 1 + random() % 8;
  switch (random() % 8) {
    case 0: text.erase(place, length); break;
    case 1: text.insert(random() % text.size(), text.substr(place, length)); break;
    case 2: text[place] = static_cast<char>(random()); break;
    case 3: text[place] = "\x00\x01\x7f\xff"[random() % 4]; break;
    case 4: text[place] = text[random() % text.size()]; break;
    default: text[place] = static_cast<char>(text[place] + random() % 7 - 3);
  }
}

/// Leaves the input behind if it does not return.
void attempt(const std::string& text) {
  std::ofstream("finding", std::ios::binary) << text;
  LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(text.data()), text.size());
  std::remove("finding");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  std::vector<std::string> seeds;
  for (const auto& entry : std::filesystem::directory_iterator(argv[1]))
    seeds.push_back((std::ostringstream() << std::ifstream(entry.path()).rdbuf()).str());
  std::ranges::sort(seeds);
  for (const std::string& seed : seeds) attempt(seed);
  std::mt19937 random(1);
  for (int round = std::stoi(argv[2]); round > 0; --round) {
    std::string text = seeds.at(random() % std::max<size_t>(seeds.size(), 1));
    for (size_t changes = 1 + random() % 3; changes > 0; --changes) mutate(text, random);
    attempt(text);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "finding: %s\n", error.what());
  return 1;
}
