//! Compressed files, archives and folders.

use super::{
    formats::zipped,
    support::{drain, files, read, read_every_way},
};
use millpond::read::{Files, ReadOptions};

fn names_in(files: Files, glob: Option<&str>) -> Vec<String> {
    let mut options = ReadOptions::default();
    options.glob = glob.map(str::to_owned);
    let (rows, error) = drain(files.with(options).rows());
    assert_eq!(error, None);
    rows.iter().map(|row| row.place.file.to_string()).collect()
}

#[test]
fn zstd_of_several_frames_reads_as_its_text_and_is_an_error_if_cut() {
    let (options, parts) = (ReadOptions::default(), [&b"{\"a\":1}\n"[..], b"{\"a\":2}\n"]);
    let packed = parts.map(|part| zstd::encode_all(part, 0).unwrap()).concat();
    let plain = read("t.jsonl", &parts.concat(), &options);
    assert_eq!(plain.0.len(), 2);
    assert_eq!(read_every_way("t.jsonl.zst", &packed, &options, &[1, 5]), plain);
    assert!(read("t.jsonl.zst", &packed[..packed.len() - 2], &options).1.is_some());
}

#[test]
fn an_archive_gives_its_files_in_name_order_without_the_hidden() {
    let archive = zipped(&[
        ("b/2.json", b"{\"a\":2}"),
        ("__MACOSX/1.csv", b"\0"),
        (".git/x.csv", b"\0"),
        ("../1.csv", b"a\n1\n"),
    ]);
    let whole = || files("t.zip", &archive, &ReadOptions::default());
    assert_eq!(names_in(whole(), None), ["t.zip/../1.csv", "t.zip/b/2.json"]);
    assert_eq!(names_in(whole(), Some("*.json")), ["t.zip/b/2.json"]);
}

#[test]
fn a_damaged_archive_is_an_error() {
    let mut archive = zipped(&[("t.csv", b"a\n1\n")]);
    let directory = archive.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    let checksum = directory + 16;
    archive[checksum] ^= 1;
    let (_, error) = read("t.zip", &archive, &ReadOptions::default());
    assert!(error.as_ref().unwrap().contains("checksum"), "{error:?}");
}

#[test]
fn a_container_that_is_not_read_is_named() {
    let tar = [&[b'a'; 257][..], b"ustar\0"].concat();
    for (bytes, name) in [
        (&b"BZh91AY&SY.."[..], "bzip2"),
        (b"\xFD7zXZ\0", "xz"),
        (&zstd::encode_all(&tar[..], 0).unwrap(), "tar"),
        (&zipped(&[("[Content_Types].xml", b"")]), "workbook"),
        (&zipped(&[("in.zip", &zipped(&[]))]), "zip archive"),
    ] {
        let error = read("t.csv", bytes, &ReadOptions::default()).1.unwrap();
        assert!(error.contains(name) && !error.contains("Encoding"), "{error}");
    }
    assert_eq!(read("t.csv", b"PAR1,PK\n1,2\n", &ReadOptions::default()).1, None);
}

#[test]
fn a_glob_reaches_as_deep_as_it_says() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["1.csv", "a/2.csv", "a/b/3.csv", "a/.old/4.csv", "a/5.txt", "_SUCCESS"] {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "a\n1\n").unwrap();
    }
    std::os::unix::fs::symlink("a", folder.path().join("latest")).unwrap();
    let prefix = format!("{}/", folder.path().display());
    let names = |glob| names_in(Files::new([folder.path()]), glob).join(" ").replace(&prefix, "");
    assert_eq!(names(None), "1.csv");
    assert_eq!(names(Some("*/*.csv")), "a/2.csv");
    assert_eq!(names(Some("**/*.CSV")), "1.csv a/2.csv a/b/3.csv");
}

#[test]
fn an_archive_with_a_name_twice_is_refused() {
    let mut archive = zipped(&[("a.csv", b"n\n1\n"), ("b.csv", b"n\n2\n")]);
    for at in Vec::from_iter((0..archive.len()).filter(|&at| archive[at..].starts_with(b"b.csv"))) {
        archive[at] = b'a';
    }
    assert!(read("t.zip", &archive, &ReadOptions::default()).1.unwrap().contains("have one name"));
}

#[test]
fn a_compressed_container_is_not_copied_without_end() {
    let (file, mut bytes) = (tempfile::NamedTempFile::new().unwrap(), b"PAR1\x15".to_vec());
    bytes.resize(9 << 20, 0);
    zstd::stream::copy_encode(&bytes[..], file.as_file(), 0).unwrap();
    assert!(drain(Files::new([file.path()]).rows()).1.unwrap().contains("expands too far"));
}
