//! Turns C's pointers into references. NULL and misalignment are caught here; that a pointer which
//! passes leads to live memory of its stated size is the caller's part of the contract.

use core::mem::MaybeUninit;

use crate::status::argwall_status::{self, *};

pub(crate) type Outcome<T = ()> = Result<T, argwall_status>;

/// Runs the body of an exported function.
#[inline(always)]
pub(crate) fn exported(body: impl FnOnce() -> Outcome) -> argwall_status {
    #[cfg(feature = "std")]
    let body =
        || std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).or(Err(ARGWALL_PANIC))?;
    body().err().unwrap_or(ARGWALL_OK)
}

#[inline(always)]
fn usable<T>(pointer: *const T) -> Outcome {
    match pointer {
        _ if pointer.is_null() => Err(ARGWALL_NULL),
        _ if !pointer.is_aligned() => Err(ARGWALL_MISALIGNED),
        _ => Ok(()),
    }
}

#[inline(always)]
pub(crate) unsafe fn input<'a, T>(pointer: *const T) -> Outcome<&'a T> {
    // SAFETY: by the contract, a usable pointer leads to a `T`.
    usable(pointer).map(|()| unsafe { &*pointer })
}

#[inline(always)]
pub(crate) unsafe fn changed<'a, T>(pointer: *mut T) -> Outcome<&'a mut T> {
    // SAFETY: by the contract, a usable pointer leads to a `T` that nothing else is using.
    usable(pointer).map(|()| unsafe { &mut *pointer })
}

/// Room for a result, which may not have been initialised.
#[inline(always)]
pub(crate) unsafe fn output<'a, T>(pointer: *mut T) -> Outcome<&'a mut MaybeUninit<T>> {
    // SAFETY: as for `changed`.
    unsafe { changed(pointer.cast()) }
}

/// Stores a result. It is made first, so `pointer` may be one that an input came from.
#[inline(always)]
pub(crate) unsafe fn give<T>(pointer: *mut T, value: T) -> Outcome {
    // SAFETY: as for `changed`.
    unsafe { output(pointer) }?.write(value);
    Ok(())
}

/// The whole `T`s in `size` bytes of lent memory. NULL will do for none.
pub(crate) unsafe fn lent<'a, T>(start: *mut T, size: usize) -> Outcome<&'a mut [T]> {
    if size == 0 {
        return Ok(&mut []);
    }
    usable(start)?;
    isize::try_from(size).or(Err(ARGWALL_BAD_ARGUMENT))?;
    // SAFETY: by the contract the memory is this long and ours alone. The core writes each part of
    // it before reading that part.
    Ok(unsafe { core::slice::from_raw_parts_mut(start, size / size_of::<T>()) })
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
    unsafe fn open<'a>(handle: *const Self) -> Outcome<&'a Self::Content> {
        // SAFETY: the sealed value fits the handle, and under its seal it is initialised.
        unsafe {
            let sealed = input(Self::sealed(handle))?;
            let is_filled = sealed.seal == Self::SEAL;
            is_filled.then(|| sealed.content.assume_init_ref()).ok_or(ARGWALL_BAD_ARGUMENT)
        }
    }

    #[inline(always)]
    unsafe fn fill(handle: *mut Self, content: Self::Content) -> Outcome {
        let sealed = Sealed { seal: Self::SEAL, content: MaybeUninit::new(content) };
        // SAFETY: the sealed value fits the handle.
        unsafe { give(Self::sealed(handle), sealed) }
    }

    /// Makes every use of the handle an error.
    #[inline(always)]
    unsafe fn void(handle: *mut Self) -> Outcome {
        // SAFETY: the seal comes first.
        usable(handle).and_then(|()| unsafe { give(handle.cast(), 0_u32) })
    }
}
