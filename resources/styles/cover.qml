<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling|MapTips" labelsEnabled="0">
  <renderer-v2 type="RuleRenderer">
    <rules key="cover">
      <rule key="cover-0" symbol="0" label="Buildings" filter="cover = 'building'"/>
      <rule key="cover-1" symbol="1" label="Paving" filter="cover = 'paved'"/>
      <rule key="cover-2" symbol="2" label="Bare ground" filter="cover = 'bare'"/>
      <rule key="cover-3" symbol="3" label="Grass or crops" filter="cover = 'vegetation'"/>
      <rule key="cover-4" symbol="4" label="Trees" filter="cover = 'trees'"/>
      <rule key="cover-5" symbol="5" label="Water" filter="cover = 'water'"/>
      <rule key="cover-6" symbol="6" label="Pools" filter="cover = 'pool'"/>
      <rule key="cover-7" symbol="7" label="Other cover" filter="coalesce(cover, '') NOT IN ('building', 'paved', 'bare', 'vegetation', 'trees', 'water', 'pool')"/>
    </rules>
    <symbols>
      <symbol type="fill" name="0" alpha="1" clip_to_extent="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="181,23,158,150"/>
            <Option type="QString" name="outline_style" value="no"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="1" alpha="1" clip_to_extent="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="158,158,158,150"/>
            <Option type="QString" name="outline_style" value="no"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="2" alpha="1" clip_to_extent="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="230,159,0,150"/>
            <Option type="QString" name="outline_style" value="no"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="3" alpha="1" clip_to_extent="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="212,240,122,150"/>
            <Option type="QString" name="outline_style" value="no"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="4" alpha="1" clip_to_extent="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="42,157,92,150"/>
            <Option type="QString" name="outline_style" value="no"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="5" alpha="1" clip_to_extent="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="31,95,224,150"/>
            <Option type="QString" name="outline_style" value="no"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="6" alpha="1" clip_to_extent="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="77,225,255,150"/>
            <Option type="QString" name="outline_style" value="no"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="7" alpha="1" clip_to_extent="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="245,239,224,150"/>
            <Option type="QString" name="outline_style" value="no"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <mapTip enabled="1">&lt;b&gt;[% replace(coalesce(cover, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %], [% format_number(area_m2, 0) %] m²&lt;/b&gt;</mapTip>
</qgis>
