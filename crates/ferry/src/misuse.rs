//! What must not compile. The codes are checked where `RUSTC_BOOTSTRAP=1`, or by a nightly compiler.
//!
//! A request borrows nothing, so forgetting it leaves MPI no dangling pointer:
//! ```compile_fail,E0277
//! fn misuse(world: ferry::Comm, data: &[f64]) { std::mem::forget(world.isend(data, 1, 0)); }
//! ```
//! ```compile_fail,E0382
//! fn misuse(world: ferry::Comm, data: Vec<f64>) -> f64 { std::mem::forget(world.ireceive(data, 1, 0)); data[0] }
//! ```
//! Nor can the program make up something for it to own:
//! ```compile_fail,E0277
//! struct Inline([f64; 4]);
//! impl ferry::Outcome for Inline {}
//! ```
//! A scope cannot be forgotten, and its memory outlives it and is left alone, also in a panic:
//! ```compile_fail,E0507
//! fn misuse(world: ferry::Comm) { world.scope(|scope| Ok(std::mem::forget(*scope))); }
//! ```
//! ```compile_fail,E0597
//! fn misuse(world: ferry::Comm) { world.scope::<()>(|scope| { let mut own = 0; scope.receive(&mut own, 1, 0)?; panic!() }); }
//! ```
//! ```compile_fail,E0503
//! fn misuse(world: ferry::Comm, mut x: f64) { world.scope(|scope| { scope.receive(&mut x, 1, 0)?; Ok(x + 1.0) }); }
//! ```
//! ```compile_fail,E0506
//! fn misuse(world: ferry::Comm, mut x: f64) { let x = &mut x; world.scope(|scope| { scope.send(&*x, 1, 0)?; Ok(*x = 1.0) }); }
//! ```
//! No sender can make a value that is none:
//! ```compile_fail,E0277
//! fn misuse(world: ferry::Comm) { world.receive(&mut true, 1, 0); }
//! ```
//! ```compile_fail,E0277
//! fn misuse(world: ferry::Comm) { world.receive_vec::<&'static u8>(1, 0); }
//! ```
//! ```compile_fail,E0277
//! #[derive(Clone, Copy, ferry::Plain)]
//! struct Letter(u32, char);
//! ```
//! ```compile_fail
//! #[derive(Clone, Copy, ferry::Plain)]
//! enum Side { Left, Right }
//! ```
//! A view that is shared cannot be received into, nor a slice be touched under a view:
//! ```compile_fail,E0277
//! fn misuse(world: ferry::Comm, mut view: ferry::View) { world.receive(&mut view, 1, 0); }
//! ```
//! ```compile_fail,E0506
//! fn misuse(column: ferry::Strided<f64>, all: &mut [f64]) { let view = column.view(all, 0); all[0] = 1.0; drop(view); }
//! ```
//! Below `Multiple`, no handle reaches another thread:
//! ```compile_fail,E0277
//! fn misuse(world: ferry::Comm) { std::thread::spawn(move || world.barrier()); }
//! ```
//! ```compile_fail,E0277
//! fn misuse(world: &ferry::Comm) { std::thread::scope(|threads| drop(threads.spawn(|| world.barrier()))); }
//! ```
//! ```compile_fail,E0277
//! fn misuse(request: ferry::Request<()>) { std::thread::spawn(move || request.wait()); }
//! ```
//! ```compile_fail,E0277
//! fn misuse(window: ferry::Window<u8>) { std::thread::spawn(move || drop(window)); }
//! ```
//! ```compile_fail,E0277
//! fn misuse(file: ferry::File) { std::thread::spawn(move || file.close()); }
//! ```
//! A nonblocking reduction cannot outlive its closure, and no operation meets a type that it does not suit:
//! ```compile_fail,E0277
//! fn misuse(world: ferry::Comm, scale: &f64) { world.iall_reduce(vec![1.0], |a: f64, b: f64| a + b * scale); }
//! ```
//! ```compile_fail,E0277
//! fn misuse(world: ferry::Comm) { world.all_reduce(&mut 1.0_f64, ferry::BitOr); }
//! ```
//! ```compile_fail,E0277
//! #[derive(Clone, Copy, ferry::Plain)]
//! struct Pair(u8, f64);
//! impl ferry::Number for Pair {}
//! ```
//! A window's memory is out of reach beyond its lock and within an epoch, and so is the result of a get:
//! ```compile_fail
//! fn misuse(window: &mut ferry::Window<u8>) { window.local(|own| own); }
//! ```
//! ```compile_fail,E0501
//! fn misuse(window: &mut ferry::Window<u8>) { window.fence(|_| window.local(|own| own[0])); }
//! ```
//! ```compile_fail,E0503
//! fn misuse(window: &mut ferry::Window<u8>, mut x: u8) { window.fence(|epoch| { epoch.get(&mut x, 1, 0)?; Ok(x + 1) }); }
//! ```
