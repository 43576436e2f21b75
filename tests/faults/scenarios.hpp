// What an application does while faults are injected.
#pragma once

#include <string>

struct Stage {
  std::string device;
  /// Another, which may be the host.
  std::string neighbour;
  std::string model;
};

/// `name` is start, calls, plan or model. Gives a digest of the results.
double play(const std::string& name, const Stage& stage);
