mod bindings;
mod feishu;
mod fuzz;
mod handshakes;
mod layer;
mod schemes;
mod support;
