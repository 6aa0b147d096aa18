mod faults;
mod pruning;
mod standard_webhooks;
