mod faults;
mod standard_webhooks;
