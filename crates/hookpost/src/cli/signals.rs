//! Waits for the signals that stop a command.

use futures_util::future::select_all;
use tokio::signal::unix::{SignalKind, signal};

/// Returns a future that resolves when any of these signals arrives. The signals are caught from
/// this call onwards, so one that arrives before the future is polled is not lost.
pub fn first_of(kinds: &[SignalKind]) -> std::io::Result<impl Future<Output = ()> + use<>> {
    let mut signals = kinds.iter().map(|&kind| signal(kind)).collect::<Result<Vec<_>, _>>()?;
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}
