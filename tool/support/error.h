#pragma once

#include <stdexcept>

namespace foldsmith {

/// A failure that the user can act on. Printed as "foldsmith: error: MESSAGE"; exit status 1.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Errors in a user's file. The text is complete ("file:line:col: error: ...", one or more), and
/// is printed as it is.
class SourceError : public Error {
 public:
  using Error::Error;
};

/// The host or a device has no room for something. That is no fault of a kernel.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A wrong command line; exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace foldsmith
