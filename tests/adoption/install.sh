#!/usr/bin/env bash
# install.sh BUILD: programs outside the checkout, against what that build installs.
. "$(dirname "$0")/common.sh"
. "$here/installed.sh"

stage "$(absolute "$1")"
diff -r "$root/include/tally" "$includedir/tally"
for licence in "$root/LICENSE" "$root"/licenses/*; do
    cmp "$licence" "$(pkg-config --variable=prefix tally)/share/licenses/tally/${licence##*/}"
done
check_pkg_config
check_symbols

# shellcheck disable=SC2046
c++ -std=c++17 -x c++ "$here/consumer.c" -o cpp $(pkg-config --cflags --libs tally)
LD_LIBRARY_PATH=$libdir ./cpp

mkdir project
cp "$root/docs/examples/hello.c" project
cat >project/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.16)
project(hello C)

find_package(tally 99 QUIET)
if(tally_FOUND)
  message(FATAL_ERROR "found a version that does not exist")
endif()

find_package(tally $(pkg-config --modversion tally | cut -d . -f 1,2) REQUIRED)
add_executable(shared hello.c)
target_link_libraries(shared PRIVATE tally::tally)

find_package(PkgConfig REQUIRED)
pkg_check_modules(TALLY REQUIRED tally)
add_executable(static hello.c)
target_include_directories(static PRIVATE \${TALLY_STATIC_INCLUDE_DIRS})
target_link_libraries(static PRIVATE -static \${TALLY_STATIC_LDFLAGS})
END
cmake -G Ninja -S project -B project/build -DCMAKE_PREFIX_PATH="$(pkg-config --variable=prefix tally)"
cmake --build project/build
ldd project/build/shared | grep -F "$libdir/libtally.so.2" || fail 'CMake linked another library'
prints_hello project/build/shared
prints_hello project/build/static
