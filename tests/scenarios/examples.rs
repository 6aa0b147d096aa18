//! The example configs under `deploy/`.

use exhibit_config::Config;
use exhibit_tests::repository_root;

#[test]
fn every_example_config_loads_and_has_the_sources_of_its_profile() {
    let deploy = repository_root().join("deploy");
    let examples = std::fs::read_dir(deploy.join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let mut profiles = Vec::new();
    for path in examples.chain([deploy.join("compose/exhibit.yaml")]) {
        let config = Config::load(&path).unwrap_or_else(|problems| panic!("{}: {problems}", path.display()));
        let telemetry = config.tenants.values().any(|tenant| tenant.logs.is_some() || tenant.embedded.is_some());
        let ci = config.tenants.values().any(|tenant| !tenant.repositories.is_empty());
        profiles.push(format!("{}: {telemetry} {ci}", path.file_stem().unwrap().display()));
    }
    profiles.sort();
    assert_eq!(profiles, ["ci: false true", "combined: true true", "exhibit: true false", "observability: true false"]);
}
