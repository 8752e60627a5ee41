//! Lets the program's profiler subscribe to callbacks, through the probe's subscription.

use std::collections::BTreeMap;
use std::ffi::c_void;

use ergscope_cupti::declare::Declared;
use ergscope_cupti::sys::callbacks::{Callback, Subscription};
use ergscope_cupti::sys::result::{
    INVALID_PARAMETER, MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, NOT_SUPPORTED, SUCCESS,
};
use ergscope_cupti::{Cupti, Result, call};
use parking_lot::RwLock;

use super::run_hook;
use crate::state::subscription;

/// What the profiler has switched on or off. A narrower setting overrides a wider one that came before it.
struct Subscriber {
    callback: Callback,
    user_data: usize,
    all_domains: bool,
    domains: BTreeMap<u32, bool>,
    events: BTreeMap<(u32, u32), bool>,
}

static SUBSCRIBER: RwLock<Option<Subscriber>> = RwLock::new(None);

impl Subscriber {
    fn wants(&self, domain: u32, event: u32) -> bool {
        *self.events.get(&(domain, event)).or(self.domains.get(&domain)).unwrap_or(&self.all_domains)
    }
}

fn change(change: impl FnOnce(&mut Subscriber)) {
    if let Some(subscriber) = SUBSCRIBER.write().as_mut() {
        change(subscriber);
    }
}

/// # Safety
/// The arguments are those of a callback from CUPTI.
pub unsafe fn forward_callback(domain: u32, event: u32, data: *const c_void) {
    let wanted = |subscriber: &Subscriber| {
        subscriber.wants(domain, event).then_some((subscriber.callback, subscriber.user_data))
    };
    // The callback may call CUPTI, so the lock is not held during it.
    let target = SUBSCRIBER.read().as_ref().and_then(wanted);
    if let Some((callback, user_data)) = target {
        // SAFETY: by the contract above.
        unsafe { callback(user_data as *mut c_void, domain, event, data) };
    }
}

/// Subscribes the profiler. It gets the probe's handle, so that functions without a hook accept it.
pub extern "C" fn subscribe(handle: Option<&mut usize>, callback: Option<Callback>, user_data: usize) -> u32 {
    extern "C" fn ignore(_: *mut c_void, _: u32, _: u32, _: *const c_void) {}
    let Some(handle) = handle else { return INVALID_PARAMETER };
    let mut subscriber = SUBSCRIBER.write();
    if subscriber.is_some() {
        return MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    *subscriber = Some(Subscriber {
        callback: callback.unwrap_or(ignore),
        user_data,
        all_domains: false,
        domains: BTreeMap::new(),
        events: BTreeMap::new(),
    });
    *handle = subscription::handle().unwrap_or_default();
    SUCCESS
}

/// Refuses a subscription that allows others, because CUPTI's functions for several subscribers do not mix with the
/// probe's. JAX then falls back to the functions for one subscriber.
pub unsafe extern "C" fn subscribe_v2(
    handle: Option<&mut usize>,
    callback: Option<Callback>,
    user_data: usize,
    options: *const Subscription,
) -> u32 {
    // SAFETY: the options are null, or as long as they say.
    let allows_others = unsafe {
        !options.is_null()
            && (*options).struct_size >= Subscription::LAYOUT.size_in(u32::MAX)
            && (*options).allows_others != 0
    };
    if allows_others { NOT_SUPPORTED } else { subscribe(handle, callback, user_data) }
}

pub extern "C" fn unsubscribe(_handle: usize) -> u32 {
    run_hook(|cupti| {
        reset(cupti);
        Ok(())
    })
}

pub fn reset(cupti: Cupti) {
    let had_subscriber = SUBSCRIBER.write().take().is_some();
    if let Some(handle) = subscription::handle().filter(|_| had_subscriber) {
        let _ = set_all_domains(cupti, 0, handle);
    }
}

pub extern "C" fn enable_event(is_on: u32, handle: usize, domain: u32, event: u32) -> u32 {
    run_hook(|cupti| {
        if !subscription::is_needed(domain, event) {
            // SAFETY: the types are those of `cupti_callbacks.h`, and CUPTI checks the handle.
            unsafe {
                call!(cupti, cuptiEnableCallback(is_on => u32, handle => usize, domain => u32, event => u32))
            }?;
        }
        change(|subscriber| _ = subscriber.events.insert((domain, event), is_on != 0));
        Ok(())
    })
}

pub extern "C" fn enable_domain(is_on: u32, handle: usize, domain: u32) -> u32 {
    run_hook(|cupti| {
        // SAFETY: the types are those of `cupti_callbacks.h`, and CUPTI checks the handle.
        unsafe { call!(cupti, cuptiEnableDomain(is_on => u32, handle => usize, domain => u32)) }?;
        subscription::restore(cupti);
        change(|subscriber| {
            subscriber.events.retain(|(other, _), _| *other != domain);
            subscriber.domains.insert(domain, is_on != 0);
        });
        Ok(())
    })
}

fn set_all_domains(cupti: Cupti, is_on: u32, handle: usize) -> Result<()> {
    // SAFETY: the types are those of `cupti_callbacks.h`, and CUPTI checks the handle.
    unsafe { call!(cupti, cuptiEnableAllDomains(is_on => u32, handle => usize)) }?;
    subscription::restore(cupti);
    change(|subscriber| {
        subscriber.events.clear();
        subscriber.domains.clear();
        subscriber.all_domains = is_on != 0;
    });
    Ok(())
}

pub extern "C" fn enable_all_domains(is_on: u32, handle: usize) -> u32 {
    run_hook(|cupti| set_all_domains(cupti, is_on, handle))
}

pub extern "C" fn get_state(is_on: Option<&mut u32>, _handle: usize, domain: u32, event: u32) -> u32 {
    let Some(is_on) = is_on else { return INVALID_PARAMETER };
    *is_on = SUBSCRIBER.read().as_ref().is_some_and(|subscriber| subscriber.wants(domain, event)).into();
    SUCCESS
}
