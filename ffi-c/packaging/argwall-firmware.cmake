# argwall_add_tools(<target> TOOLS <file> [POLICY <file>] [RUST_TARGET <triple>] [PREFIX <name>]
#                   [FEATURES <feature>...])
#
# Generates C for the tools, builds the library with the features that they need, and adds both to
# <target>, which can then include "tools.h". Without RUST_TARGET the library is built for this
# machine, for unit tests. Include this file from a checkout of argwall.
#
# The library is linked as one object, so it brings none of the compiler's routines: memcpy, strlen
# and floating point stay those of your libc and libgcc.
#
# ARGWALL_COMMAND names the `argwall` of this checkout; if it is not set, Cargo builds one.
include_guard(GLOBAL)
cmake_minimum_required(VERSION 3.20)

function(argwall_add_tools target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TOOLS;POLICY;RUST_TARGET;PREFIX" "FEATURES")
  if(NOT arg_TOOLS OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: argwall_add_tools(<target> TOOLS <file> [POLICY <file>] "
                        "[RUST_TARGET <triple>] [PREFIX <name>] [FEATURES <feature>...])")
  endif()
  if(NOT arg_PREFIX)
    set(arg_PREFIX tools)
  endif()
  find_program(ARGWALL_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  get_filename_component(root "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../.." ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}-argwall")
  set(cargo_folder "${CMAKE_BINARY_DIR}/argwall-cargo")
  if(DEFINED ENV{CARGO_TARGET_DIR})
    set(cargo_folder "$ENV{CARGO_TARGET_DIR}")
  endif()

  set(generate "${ARGWALL_COMMAND}")
  if(NOT generate)
    set(generate "${ARGWALL_CARGO}" run --quiet --locked --manifest-path "${root}/cli/Cargo.toml"
        --target-dir "${cargo_folder}" --)
  endif()
  get_filename_component(inputs "${arg_TOOLS}" ABSOLUTE)
  list(APPEND generate generate --prefix "${arg_PREFIX}" -o "${folder}" --tools "${inputs}")
  if(arg_POLICY)
    get_filename_component(policy "${arg_POLICY}" ABSOLUTE)
    list(APPEND generate --policy "${policy}")
    list(APPEND inputs "${policy}")
  endif()

  # The features decide the next command, so the tools are generated while configuring, and a change
  # to them or to the checkout's version configures again.
  execute_process(COMMAND ${generate} COMMAND_ERROR_IS_FATAL ANY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs}
               "${root}/core/src/image/decoding.rs" "${root}/core/src/image/layout.rs")
  file(STRINGS "${folder}/features.txt" features)
  string(JOIN "," features ${features} ${arg_FEATURES})

  # Cargo writes the object only when it builds, so the object lies among its other products.
  string(MD5 variant "${arg_RUST_TARGET} ${features}")
  set(built "${cargo_folder}/argwall-${variant}.o")
  set(object "${folder}/argwall.o")
  if(arg_RUST_TARGET)
    set(cross --target "${arg_RUST_TARGET}")
  endif()
  add_custom_target(${target}-argwall-library
    COMMAND "${ARGWALL_CARGO}" rustc --quiet --locked -p argwall-c --crate-type staticlib
            --profile firmware ${cross} --target-dir "${cargo_folder}" --no-default-features
            --features "${features}" -- "--emit=obj=${built}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${built}" "${object}"
    BYPRODUCTS "${object}" WORKING_DIRECTORY "${root}" VERBATIM)

  add_dependencies(${target} ${target}-argwall-library)
  target_sources(${target} PRIVATE "${folder}/${arg_PREFIX}.c" "${object}")
  target_include_directories(${target} PUBLIC "${folder}" "${root}/ffi-c/include")
  if("wide" IN_LIST arg_FEATURES OR "fast" IN_LIST arg_FEATURES)
    target_compile_definitions(${target} PUBLIC ARGWALL_WIDE)
  endif()
  if(NOT APPLE)
    target_link_options(${target} PUBLIC LINKER:--gc-sections)
  endif()
endfunction()
