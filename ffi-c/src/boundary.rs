//! Turns C's pointers into references. NULL and misalignment are caught here; that a pointer which
//! passes leads to live memory of its stated size is the caller's part of the contract.

use core::hint::cold_path;
use core::mem::MaybeUninit;

use crate::status::argwall_status::{self, *};

pub(crate) type StatusResult<T = ()> = Result<T, argwall_status>;

/// Runs the body of an exported function.
#[inline(always)]
pub(crate) fn exported(body: impl FnOnce() -> StatusResult) -> argwall_status {
    #[cfg(feature = "std")]
    let body =
        || std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).or(Err(ARGWALL_PANIC))?;
    body().err().unwrap_or(ARGWALL_OK)
}

#[inline(always)]
fn usable<T>(pointer: *const T) -> StatusResult {
    usable_span(pointer.addr(), 1, align_of::<T>())
}

/// Whether `size` bytes can lie at `address`. NULL will do for none.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(crate) fn usable_span(address: usize, size: usize, alignment: usize) -> StatusResult {
    if address != 0 && address & (alignment - 1) == 0 && isize::try_from(size).is_ok() {
        return Ok(());
    }
    cold_path();
    match size {
        0 => Ok(()),
        _ if address == 0 => Err(ARGWALL_NULL),
        _ if address & (alignment - 1) != 0 => Err(ARGWALL_MISALIGNED),
        _ => Err(ARGWALL_BAD_ARGUMENT),
    }
}

/// # Safety
/// Unless it is NULL or misaligned, `pointer` leads to a `T` that nothing writes during `'a`.
#[inline(always)]
pub(crate) unsafe fn input<'a, T>(pointer: *const T) -> StatusResult<&'a T> {
    // SAFETY: it is aligned and not NULL, so it leads to a `T` that nothing writes.
    usable(pointer).map(|()| unsafe { &*pointer })
}

/// # Safety
/// Unless it is NULL or misaligned, `pointer` leads to a `T` that nothing else uses during `'a`.
#[inline(always)]
pub(crate) unsafe fn changed<'a, T>(pointer: *mut T) -> StatusResult<&'a mut T> {
    // SAFETY: it is aligned and not NULL, so it leads to a `T` that nothing else uses.
    usable(pointer).map(|()| unsafe { &mut *pointer })
}

/// Room for a result, which may not have been initialised.
///
/// # Safety
/// As for [`changed`], but the memory may hold anything.
#[inline(always)]
pub(crate) unsafe fn output<'a, T>(pointer: *mut T) -> StatusResult<&'a mut MaybeUninit<T>> {
    // SAFETY: the room is ours alone, and any bytes are a `MaybeUninit<T>`.
    unsafe { changed(pointer.cast()) }
}

/// Stores a result. It is made first, so `pointer` may be one that an input came from.
///
/// # Safety
/// As for [`output`].
#[inline(always)]
pub(crate) unsafe fn give<T>(pointer: *mut T, value: T) -> StatusResult {
    // SAFETY: the room is ours alone until the value is written.
    unsafe { output(pointer) }?.write(value);
    Ok(())
}

/// The whole `T`s in `size` bytes of lent memory, which C need not have initialised. NULL will do
/// for none.
///
/// # Safety
/// Unless it is NULL or misaligned, `start` leads to `size` bytes that nothing else uses during
/// `'a`.
#[inline(always)]
pub(crate) unsafe fn lent_room<'a, T>(
    start: *mut T,
    size: usize,
) -> StatusResult<&'a mut [MaybeUninit<T>]> {
    usable_span(start.addr(), size, align_of::<T>())?;
    let start = if size == 0 { core::ptr::dangling_mut() } else { start };
    // SAFETY: the memory is aligned, this long and ours alone; any bytes are a `MaybeUninit<T>`.
    Ok(unsafe { core::slice::from_raw_parts_mut(start.cast(), size / size_of::<T>()) })
}

/// An integer: every pattern of initialised bytes is one.
pub(crate) trait Integer: Copy {}
impl Integer for u8 {}
impl Integer for u32 {}
impl Integer for u64 {}

/// [`lent_room`] as integers of unspecified value.
///
/// # Safety
/// As for [`lent_room`].
#[inline(always)]
pub(crate) unsafe fn lent<'a, T: Integer>(start: *mut T, size: usize) -> StatusResult<&'a mut [T]> {
    // SAFETY: the two have the same precondition.
    let room = unsafe { lent_room(start, size) }?;
    initialise(room);
    // SAFETY: every byte is now initialised, and any such bytes are integers.
    Ok(unsafe { room.assume_init_mut() })
}

/// Gives every byte of `room` some value. Zeroing a workspace would cost more than the check, since
/// most of it is never touched. So where Rust has assembly, a block that may write the room stands
/// in: the compiler must take the bytes as written, and no instruction runs.
#[inline(always)]
fn initialise<T: Integer>(room: &mut [MaybeUninit<T>]) {
    cfg_select! {
        all(
            not(miri),
            any(
                target_arch = "x86", target_arch = "x86_64", target_arch = "arm",
                target_arch = "aarch64", target_arch = "riscv32", target_arch = "riscv64",
            ),
        ) => {
            // SAFETY: the block is empty, and is handed only memory that is ours to write. The core
            // writes each part before it reads it, so no result depends on what was there.
            unsafe {
                core::arch::asm!(
                    "/* {0} */", in(reg) room.as_mut_ptr(), options(nostack, preserves_flags),
                );
            }
        }
        _ => { room.fill(MaybeUninit::zeroed()); }
    }
}

/// A Rust value in the opaque words of a C struct. The seal tells it from one that is zeroed, was
/// never filled, or is of another type.
#[repr(C)]
pub(crate) struct Sealed<T> {
    seal: u32,
    content: MaybeUninit<T>,
}

/// A C struct that starts with a [`Sealed`] value.
pub(crate) trait Handle: Sized {
    type Content;
    const SEAL: u32;

    #[inline(always)]
    fn sealed(handle: *const Self) -> *mut Sealed<Self::Content> {
        const {
            assert!(size_of::<Sealed<Self::Content>>() <= Self::OPAQUE_BYTES);
            assert!(align_of::<Sealed<Self::Content>>() <= align_of::<Self>());
        }
        handle.cast_mut().cast()
    }

    /// The bytes before its first public field.
    const OPAQUE_BYTES: usize = size_of::<Self>();

    #[cfg_attr(target_os = "none", inline(never))]
    unsafe fn open<'a>(handle: *const Self) -> StatusResult<&'a Self::Content> {
        // SAFETY: the sealed value fits the handle, and under its seal it is initialised.
        unsafe {
            let sealed = input(Self::sealed(handle))?;
            let is_filled = sealed.seal == Self::SEAL;
            is_filled.then(|| sealed.content.assume_init_ref()).ok_or(ARGWALL_BAD_ARGUMENT)
        }
    }

    /// Where the content of a filled handle lies, for one that changes.
    #[cfg(feature = "device")]
    #[cfg_attr(target_os = "none", inline(never))]
    unsafe fn content(handle: *mut Self) -> StatusResult<*mut Self::Content> {
        let sealed = Self::sealed(handle);
        usable(sealed)?;
        // SAFETY: the sealed value fits the handle. Only the seal is read.
        unsafe {
            let is_filled = (*sealed).seal == Self::SEAL;
            is_filled.then_some((&raw mut (*sealed).content).cast()).ok_or(ARGWALL_BAD_ARGUMENT)
        }
    }

    #[inline(always)]
    unsafe fn fill(handle: *mut Self, content: Self::Content) -> StatusResult {
        let sealed = Sealed { seal: Self::SEAL, content: MaybeUninit::new(content) };
        // SAFETY: the sealed value fits the handle.
        unsafe { give(Self::sealed(handle), sealed) }
    }

    /// Makes every use of the handle an error.
    #[inline(always)]
    unsafe fn void(handle: *mut Self) -> StatusResult {
        // SAFETY: the handle is aligned and ours to write, and its seal comes first.
        usable(handle).map(|()| unsafe { handle.cast::<u32>().write(0) })
    }
}
