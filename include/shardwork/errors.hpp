// What the library throws. It never prints, exits or aborts.
#pragma once

#include <stdexcept>

namespace shardwork {

/// The base of every error; thrown as it is when a device or the network fails.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The data or the options are wrong. The message names the place and the cause.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A file cannot be opened, read or written.
class FileError : public Error {
 public:
  using Error::Error;
};

/// The job does not fit its memory budget, or the device.
class BudgetError : public Error {
 public:
  using Error::Error;
};

}  // namespace shardwork
