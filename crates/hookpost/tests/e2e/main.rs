//! The real binary, against real receivers on loopback.

mod accounts;
mod breaker;
mod callback_rule;
mod cluster;
mod commands;
mod durability;
mod endpoints;
mod failures;
mod inbox;
mod log;
mod ordering;
mod permissions;
mod profiles;
mod publishing;
mod replays;
mod settings;
mod subscriptions;
mod support;
mod tls;
