//! Says what to do on a machine that gives bubblewrap no user namespaces.

use std::fs;
use std::path::Path;

const ALLOW_THEM: &str = "It needs user namespaces: allow them for `bwrap` (sysctl, AppArmor, or the seccomp profile of a container \
                          around the bot), or use Docker.";
const INSTALL_A_PROFILE: &str =
    "AppArmor gives user namespaces only to programs with a profile, as on Ubuntu 24.04. Install the one for `bwrap`:
sudo apt install apparmor-profiles
sudo install -m 0644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict";
const LOAD_THE_PROFILE: &str = "AppArmor gives user namespaces only to programs with a profile. There is one for `/usr/bin/bwrap` in \
                                /etc/apparmor.d, so add no other: run `sudo systemctl reload apparmor`, and have that `bwrap` first on PATH.";

/// `root` is that of the machine's files.
pub(super) fn remedy(root: &Path) -> &'static str {
    let restriction = fs::read_to_string(root.join("proc/sys/kernel/apparmor_restrict_unprivileged_userns"));
    if !restriction.is_ok_and(|setting| setting.trim() == "1") {
        return ALLOW_THEM;
    }
    // Two profiles for one program cancel each other out.
    let mut profiles = fs::read_dir(root.join("etc/apparmor.d")).into_iter().flatten().flatten();
    let is_for_bwrap = |profile: fs::DirEntry| {
        let is_its_head = |line: &str| line.contains("/usr/bin/bwrap ") && line.trim_end().ends_with('{');
        fs::read_to_string(profile.path()).is_ok_and(|text| text.lines().any(is_its_head))
    };
    if profiles.any(is_for_bwrap) { LOAD_THE_PROFILE } else { INSTALL_A_PROFILE }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_is_advised_only_where_apparmor_restricts_and_has_none() {
        for (restriction, profile, expected) in [
            ("0\n", "", ALLOW_THEM),
            ("1\n", "profile flatpak /usr/bin/flatpak {\n  /usr/bin/bwrap ix,\n}", INSTALL_A_PROFILE),
            ("1\n", "profile bwrap /usr/bin/bwrap flags=(attach_disconnected) {\n}", LOAD_THE_PROFILE),
        ] {
            let root = tempfile::tempdir().unwrap();
            for (path, text) in [
                ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", restriction),
                ("etc/apparmor.d/some", profile),
            ] {
                let file = root.path().join(path);
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(file, text).unwrap();
            }
            assert_eq!(remedy(root.path()), expected);
        }
    }
}
