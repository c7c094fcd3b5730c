//! Keeping the system's allocator within `--memory`.

/// Has large blocks given back to the system when they are freed. By default glibc keeps them for the
/// thread that had them, which doubles the memory of a load whose rows have megabytes.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the allocator has no safe interface")]
pub fn return_large_blocks() {
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, 1 << 20), (libc::M_TRIM_THRESHOLD, 2 << 20)] {
        // SAFETY: it takes no pointer, and sets a number under the allocator's own lock.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn return_large_blocks() {}
