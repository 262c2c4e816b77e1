//! Nothing stalls the loop: not a lock that another process holds, a flood of calls or a slow one.

mod floods;
mod locks;
