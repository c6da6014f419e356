#!/bin/sh
# A compiler launcher for tests that build a copy of foldsmith: prebuilt.sh BUILD COMPILER ARGUMENT...
# It hands out the object that BUILD already has, so all but compiling is real.
build=$1
shift
for word in "$@"; do
  [ "${previous:-}" != -o ] || object=$word
  previous=$word
done
built=$build/${object#_deps/foldsmith-build/}
[ -f "$built" ] || exec "$@"
exec cp "$built" "$object"
