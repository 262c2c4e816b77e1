//! Control paths, secret files and disposable folders, as the tools meet them.

mod controls;
mod secret_files;
