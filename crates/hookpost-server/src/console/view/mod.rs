//! What pages are made of. `maud` escapes every value, and nothing here turns that off.

pub mod body;
pub mod chart;
pub mod components;
pub mod error;
pub mod filters;
pub mod form;
pub mod layout;
pub mod navigation;
pub mod page;
pub mod states;
pub mod timeline;
