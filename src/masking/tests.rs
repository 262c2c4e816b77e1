//! What is masked and what is left alone.

use super::*;

fn knowing(value: &str) -> Secrets {
    Secrets::default().with_values([&SecretValue { text: value.into(), is_credential: true }])
}

fn masked(secrets: &Secrets, text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    String::from_utf8_lossy(&secrets.find(text).mask(text, 0..text.len())).replace(MARKER, "#")
}

#[test]
fn a_value_is_found_however_it_is_spelt() {
    let secrets = knowing("fake/Zq\"81é-x");
    let utf16: Vec<u8> = "=fake/Zq\"81é-x".encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert_eq!(masked(&secrets, utf16), "\0=\0#");
    assert_eq!(masked(&secrets, b"=fake/Zq\"81\xe9-x;"), "=#;");
    assert_eq!(masked(&secrets, "=fake/\x1b[1;31m\x1b[KZq\x1b[m\"81é-x;"), "=#;");
    assert_eq!(masked(&secrets, r#"{"a":"fake/Zq\"81é-x"}"#), r##"{"a":"#"}"##);
    assert_eq!(masked(&secrets, "?a=fake%2FZq%2281%C3%A9-x&b"), "?a=#&b");
    assert_eq!(
        masked(&knowing("fake-Zq81x-0123"), "Basic bWU6ZmFrZS1acTgxeC0wMTIz"),
        "Basic bWU6#"
    );
    assert_eq!(masked(&knowing("fake-Zq8"), "Basic YTpmYWtlLVpxOA=="), "Basic YTpm#OA==");
    let long = "abcdefg".repeat(100) + "!";
    assert_eq!(masked(&knowing(&long), format!("<{long}>")), "<#>");
}

#[cfg(target_os = "linux")]
#[test]
fn a_value_is_found_however_a_shell_quotes_it() {
    for value in ["fake$3xyz", "fake's `pass` \"x\"", "#fake\\(a),b!*?~=%@+", "~fa{k}e[1]^;<>|&#"] {
        let print =
            r#"export -p | grep ' V='; printf '%q\n' "$V"; set | grep ^V=; sh -c set | grep ^V="#;
        let printed =
            std::process::Command::new("bash").args(["-c", print]).env("V", value).output();
        let shown = masked(&knowing(value), printed.unwrap().stdout);
        let bare = shown.replace(['\'', '"', '\\'], "");
        assert_eq!(bare, "declare -x V=#\n#\nV=#\nV=#\n", "{value}");
    }
}

#[test]
fn tokens_are_masked_and_their_lookalikes_are_not() {
    let body = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6";
    for prefix in ["ghp_", "sk-ant-api03-", "glpat-", "xoxb-12-", "npm_", "AIza", "eyJa.eyJb."] {
        assert_eq!(masked(&Secrets::default(), format!("a={prefix}{body}.")), "a=#.", "{prefix}");
    }
    assert_eq!(masked(&Secrets::default(), format!("AKIA{}", "FAKE".repeat(4))), "#");
    let plain = format!(
        "sk-learn-compatible-estimator-2 npm_config_user_agent task-{body} ASIAN eyJ{body} \
         hf_hub_download 3896bcb0dd6eec89ba15f9c92f05f08b12a3896b SG.Configuration"
    );
    assert_eq!(masked(&Secrets::default(), &plain), plain);
}

#[test]
fn a_private_key_is_masked_in_any_wrapping_and_bare_armour_is_not() {
    let line = "Ab3+".repeat(16);
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
    let none = Secrets::default();
    for (given, shown) in [
        (format!("{begin}\r\n{line}\r\nAb==\r\n{end}"), format!("{begin}\r\n#\r\n#\r\n{end}")),
        (format!("{begin}\\n{line}\\nAb==\\n{end}"), format!("{begin}\\n#\\n{end}")),
        (format!("{begin}\nfake\nkey-1\n{end}"), format!("{begin}\n#\n#\n{end}")),
        (format!("{begin}\\nMIIfake123\\n{end}"), format!("{begin}\\n#\\n{end}")),
        (format!("{begin} goes before {end}"), format!("{begin} goes before {end}")),
        (format!("{begin}\n{line}\nAb3"), format!("{begin}\n#\n#")),
        (format!("$ tail\n{line}\nAb==\n{end}\nok"), format!("$ tail\n#\n#\n{end}\nok")),
    ] {
        assert_eq!(masked(&none, given), shown);
    }
    let code = format!("strip(\"{begin}\", \"{end}\");\n-----BEGIN CERTIFICATE-----\n{line}\n");
    assert_eq!(masked(&none, &code), code);
}

#[test]
fn what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one() {
    let secrets = knowing("fake-Zq81x");
    for (text, shown) in [("a=fake-Z", 2), ("a=fake-Y", 2), ("a=f", 2), ("fake it", 7), ("ok", 2)] {
        assert_eq!(secrets.finished_length(text.as_bytes()), shown, "{text}");
    }
}

#[test]
fn placeholders_are_counted_across_reads() {
    for padding in 65_520..65_540 {
        let text = format!("{}{MARKER}{HIDDEN_FILE}", " ".repeat(padding));
        assert_eq!(count_placeholders(text.as_bytes()).unwrap(), 2);
    }
}
