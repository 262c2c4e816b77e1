//! Every result fits what clients pass on to a model.

use base64::Engine;

use super::*;

fn assert_fits(reply: &Reply) {
    for block in reply.result["content"].as_array().unwrap() {
        let length = block["text"].as_str().map_or(0, str::len);
        assert!(length <= 40_000, "a block has {length} bytes");
    }
    assert!(reply.result.to_string().len() < 1_000_000);
}

#[test]
fn a_thousand_names_come_in_pages_that_fit_and_none_is_lost() {
    let expected: Vec<_> = (0..1000).map(|number| format!("{number:019}.txt")).collect();
    let scratch = with_files(&expected.iter().map(String::as_str).collect::<Vec<_>>());
    let listed = pages(&mut scratch.serve(), LIST, json!({}));
    listed.iter().for_each(assert_fits);
    assert!(listed.iter().flat_map(names).eq(expected));
}

#[test]
fn text_that_grows_as_json_still_fits_in_either_form() {
    let (scratch, text) = (Scratch::new(), "\"\\\t\u{1}word\n".repeat(9000));
    scratch.write("a", &text);
    let search = json!({"pattern": "word", "max_results": 9000});
    let mut as_text = scratch.serve_with(&["--results", "text"]);
    assert_fits(&as_text.call(READ, json!({"path": "a"})));
    assert_fits(&as_text.call(SEARCH, search.clone()));

    let (mut server, mut joined, mut next) = (scratch.serve(), String::new(), json!(1));
    while !next.is_null() {
        let page = server.call(READ, json!({"path": "a", "start_line": next})).ok();
        assert_fits(&page);
        joined += page.text("content");
        next = page["next_line"].clone();
    }
    assert!(joined == text);
    let found = pages(&mut server, SEARCH, search);
    found.iter().for_each(assert_fits);
    assert_eq!(found.iter().map(|page| page.text("matches").lines().count()).sum::<usize>(), 9000);
}

#[test]
fn a_large_image_is_scaled_to_fit() {
    let mut noise = 1_u32;
    let picture = image::RgbImage::from_fn(1200, 900, |_, _| {
        noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        image::Rgb([24, 16, 8].map(|shift| (noise >> shift) as u8))
    });
    let scratch = Scratch::new();
    picture.save(scratch.path("shot.png")).unwrap();
    assert!(scratch.bytes("shot.png").len() > 3_000_000);
    let reply = scratch.serve().call(READ, json!({"path": "shot.png"})).ok().says("1200×900");
    assert_fits(&reply);
    let data = reply.result["content"][1]["data"].as_str().unwrap();
    let sent = base64::engine::general_purpose::STANDARD.decode(data).unwrap();
    let sent = image::load_from_memory(&sent).unwrap();
    assert!(sent.width() >= 600 && sent.width().abs_diff(sent.height() * 4 / 3) <= 1);
}
