;; A library that sets PYTHONHASHSEED=0 as it is loaded, which is before Python starts. A set of
;; strings then has the same order in every build, and on the page. componentize-py passes no
;; variable on to the Python that it builds, but it does link the libraries that it finds.
(module
  (@dylink.0 (mem-info (memory 17 0)) (needed "libc.so"))
  (import "env" "memory" (memory 1))
  (import "env" "__memory_base" (global $name i32))
  (import "env" "setenv" (func $setenv (param i32 i32 i32) (result i32)))
  (data (global.get $name) "PYTHONHASHSEED\00" "0\00")
  (func (export "__wasm_call_ctors")
    (drop (call $setenv (global.get $name) (i32.add (global.get $name) (i32.const 15)) (i32.const 1)))))
