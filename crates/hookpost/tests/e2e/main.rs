//! The real binary, against real receivers on loopback.

mod accounts;
mod alerts;
mod breaker;
mod callback_rule;
mod cluster;
mod commands;
mod controls;
mod custom_profiles;
mod durability;
mod endpoints;
mod event_types;
mod failures;
mod inbox;
mod log;
mod ordering;
mod permissions;
mod profiles;
mod proxy;
mod publishing;
mod replays;
mod settings;
mod subscriptions;
mod support;
mod tls;
